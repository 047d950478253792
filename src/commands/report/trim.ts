/** What a report keeps of a stored object: what the server's caches keep, and of a pod only its metadata and phase. */
import { BEHAVIOURS } from '../../behaviours/index.js';
import { watchesOf } from '../../engine/policies/registry.js';
import { Interner } from '../../kube/interner.js';
import { kindOf, type KindId, type KindInfo } from '../../model/kinds.js';
import { memoized } from '../../model/multimap.js';
import { KEY_PREFIX, LAST_APPLIED_ANNOTATION } from '../../model/names.js';
import type { KubeObject, StringMap } from '../../model/objects.js';
import { trim } from '../../views/trim.js';

const SHORT_LENGTH = 256;

export class Trimmer {
  private readonly interner = new Interner();
  private readonly fields = new Map<KindId, string[][]>([['Pod', [['status', 'phase']]]]);

  /** A long annotation keeps its value only if `isJudged` says that a requirement reads it. */
  constructor(private readonly isJudged: (key: string) => boolean = () => true) {}

  trim(object: KubeObject, info: KindInfo): KubeObject {
    const kind = kindOf(object);
    const fields = memoized(this.fields, kind, () =>
      watchesOf(BEHAVIOURS, kind).flatMap((watch) => (watch.fields ?? []).map((field) => field.split('.'))),
    );
    const annotations = this.shortened(object.metadata.annotations);
    return trim(object, info, fields, this.interner, { inFull: true, isHeld: true, annotations });
  }

  /**
   * Drops long values, or returns undefined if there is nothing to drop. All keys stay, since a rule may forbid one.
   * The last-applied configuration can hold a Secret's data, so its value is always dropped.
   */
  private shortened(annotations: StringMap | undefined): StringMap | undefined {
    const entries = Object.entries(annotations ?? {});
    const goes = ([key, value]: [string, string]): boolean =>
      key === LAST_APPLIED_ANNOTATION ||
      (value.length > SHORT_LENGTH && !key.startsWith(KEY_PREFIX) && !this.isJudged(key));
    if (!entries.some(goes)) return undefined;
    return Object.fromEntries(entries.map((entry) => (goes(entry) ? [entry[0], '(omitted)'] : entry)));
  }
}
