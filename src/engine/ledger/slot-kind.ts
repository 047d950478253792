/** A slot is one place in an object that holds one value. The ledger records our edits slot by slot. */
import type { KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';

export interface Slot {
  readonly at: 'label' | 'annotation' | 'template' | 'owner';
  /** For an owner reference, the owner's UID. */
  readonly key: string;
  /** For a pod template's label, the dotted path of the labels. */
  readonly path?: string | undefined;
  /** How many maps at the end of `path` we created for our labels. They are removed again once they are empty. */
  readonly made?: number;
}

/** One entry of a ledger. */
export interface Edit extends Slot {
  /** The value written. */
  readonly set: string;
  /** The user's value before it, if there was one. */
  readonly was?: string | undefined;
  /** The policy, or the annotation, that asked for it. */
  readonly by: string;
}

/** A slot and its new value. An undefined value removes the key. */
export type Write = readonly [slot: Slot, value: string | undefined];

/** Everything that differs between the kinds of slot. The ledger's format fixes their number at four. */
export interface SlotKind {
  /**
   * The value points at another object by UID. It can get the object deleted, so a request's entry is never trusted.
   */
  readonly isReference?: true;
  /** A change rolls the workload's pods. */
  readonly isInPodTemplate?: true;
  /** The value can be any text, such as a copy of a Secret's data. */
  readonly isFreeText?: true;
  read(object: KubeObject, slot: Slot): string | undefined;
  /** Returns a copy. The slots all have one `parentPath`, so that their map is copied once. */
  write(object: KubeObject, writes: readonly Write[]): KubeObject;
  /** Whether an entry of a ledger on this kind of object is one that we could have written. */
  validate(edit: Edit, kind: KindId): boolean;
  /** A noun phrase: `label "team"`. A reference names its target if it is given a value. */
  describe(slot: Slot, value?: string): string;
  /** The path of the map or list that holds the slot. */
  parentPath(slot: Slot): readonly string[];
  /** The last step of the slot's path in managedFields. */
  fieldName(slot: Slot): string;
}
