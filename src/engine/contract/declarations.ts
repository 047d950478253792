/** What a behaviour declares that it needs. The caches and the chart's RBAC are derived from this. */
import type { KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import type { ObjectEvent } from './findings.js';
import type { ClusterReader } from './view.js';

/** What a behaviour reads of a built-in kind. Metadata is always cached, and so is the spec of a custom kind. */
export interface Watch {
  readonly kind: KindId;
  /**
   * Dotted paths outside `metadata`, such as `spec.replicas`, with `*` for each item of a list. The cache may leave out
   * a large text or list, so read such a value through `inFull`.
   */
  readonly fields?: readonly string[];
  /** Admission reads the kind, so every replica caches it. Otherwise only the leader does. */
  readonly atAdmission?: boolean;
}

/** A right beyond reading and patching the managed kinds. A kind that may be watched is cached, managed or not. */
export interface Permission {
  /** `managed` stands for every managed kind but those in `except`. */
  readonly kind: KindId;
  readonly except?: readonly KindId[];
  readonly subresource?: string;
  readonly verbs: readonly string[];
  /** A sentence, which becomes the rule's comment in the ClusterRole. */
  readonly why: string;
}

/** A kind of object that a behaviour creates beside others. */
export interface CompanionKind {
  readonly kind: KindId;
  /** The first word of its Events' reasons, as in `BudgetCreated`. */
  readonly noun: string;
  /**
   * Returns the companion changed to have no effect, for when a finalizer delays its deletion. If it already has no
   * effect, returns the same object.
   */
  readonly disable: (companion: KubeObject) => KubeObject;
}

/** A behaviour's own part of `explain`. */
export interface Section {
  /** The field of `-o json` that holds `data`. */
  readonly field: string;
  readonly data: unknown;
  readonly title: string;
  /** With no lines, the text leaves the section out. */
  readonly lines: readonly string[];
}

/** Work that takes a while. It gets the metrics `chaperone_<name>s_total` and `chaperone_<name>_duration_seconds`. */
export interface Activity {
  readonly name: string;
  readonly results: readonly string[];
  /** Only what `ended` reads of the object. It stands in for an object whose labels or annotations are too large to cache. */
  outline(object: KubeObject): KubeObject;
  /** Called by the leader for every change to a cached object. Returns the work that has ended with it, if any. */
  ended(before: KubeObject, after: KubeObject | undefined, view: () => ClusterReader): EndedActivity | undefined;
}

export interface EndedActivity {
  readonly result: string;
  readonly seconds: number;
  readonly event?: ObjectEvent | undefined;
}
