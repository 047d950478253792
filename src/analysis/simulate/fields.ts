/** The fields in which two versions of an object differ, and the policy behind each. */
import type { V1Pod } from '@kubernetes/client-node';
import { containersIn, delayRecordOf, SHUTDOWN_DELAYED_ANNOTATION } from '../../drain/shutdown-delay.js';
import type { Change } from '../../engine/contract/subject.js';
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { LEDGER_SLOT, readLedger } from '../../engine/ledger/ledger.js';
import { ownerNameIn } from '../../engine/ledger/owner-slots.js';
import { sameSlot, SLOT_KINDS, slotKind } from '../../engine/ledger/slot.js';
import type { Edit, Slot } from '../../engine/ledger/slot-kind.js';
import { isMap, valueAt } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { typed, type KubeObject } from '../../model/objects.js';
import type { Effect } from './report.js';

export interface FieldChange {
  readonly section: string;
  readonly from: string | undefined;
  readonly to: string | undefined;
  readonly cause: string | undefined;
}

interface Field {
  readonly section: string;
  readonly text: string;
  readonly slot?: Slot;
  /** The policy behind a field that no ledger records. */
  readonly by?: string | undefined;
}

/** The annotations in which Chaperone records its edits. The diff shows the edits themselves. */
const RECORDS = [LEDGER_SLOT.key, SHUTDOWN_DELAYED_ANNOTATION];

export function changedFields(effect: Effect): FieldChange[] {
  const [undone = [], made = []] = [effect.before, effect.after].map((object) =>
    object ? readLedger(object).edits : [],
  );
  const templates = new Set([...undone, ...made].flatMap(({ path }) => path ?? []));
  const [before, after] = [fieldsOf(effect.before, templates), fieldsOf(effect.after, templates)];
  return [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((id) => {
    const [from, to] = [before.get(id), after.get(id)];
    const field = to ?? from;
    if (field === undefined || from?.text === to?.text) return [];
    const cause = to?.by ?? (field.slot && causeOf(field.slot, effect, made, undone));
    return [{ section: field.section, from: from?.text, to: to?.text, cause }];
  });
}

function causeOf(slot: Slot, { changes }: Effect, made: readonly Edit[], undone: readonly Edit[]): string | undefined {
  const isIt = (other: Slot): boolean => sameSlot(other, slot);
  const former = undone.find(isIt)?.by;
  // Placeholder UIDs have been blanked by now, so a reference that had one is matched by its owner's name.
  const isItsOwner = (change: Change): boolean =>
    slotKind(change).isReference === true && ownerNameIn(change.to ?? '') === slot.key;
  return (
    made.find(isIt)?.by ??
    (former && `taken back: ${former}`) ??
    changes.findLast((change) => isIt(change) || isItsOwner(change))?.by
  );
}

function fieldsOf(object: KubeObject | undefined, templates: ReadonlySet<string>): Map<string, Field> {
  const fields = new Map<string, Field>();
  if (object === undefined) return fields;
  const add = (key: string, field: Field): unknown => fields.set(`${field.section} ${key}`, field);
  const addMap = (path: readonly string[], place?: Omit<Slot, 'key'>): void => {
    const map = valueAt(object, path);
    for (const [key, value] of Object.entries(isMap(map) ? map : {})) {
      if (value === undefined || (place?.at === 'annotation' && RECORDS.includes(key))) continue;
      add(key, { section: path.join('.'), text: `${key}: ${shown(value)}`, slot: place && { ...place, key } });
    }
  };

  const places: Omit<Slot, 'key'>[] = [
    { at: 'label' },
    { at: 'annotation' },
    ...[...templates].map((path) => ({ at: 'template' as const, path })),
  ];
  for (const place of places) addMap(SLOT_KINDS[place.at].parentPath({ ...place, key: '' }), place);
  if (companionMarkOf(object)) addMap(['spec']);
  if (object.kind === 'Pod') for (const [key, field] of shutdownFieldsOf(object)) add(key, field);
  for (const reference of object.metadata.ownerReferences ?? []) {
    const traits = (['controller', 'blockOwnerDeletion'] as const).filter((trait) => reference[trait]);
    const text = [nameOf(reference), ...traits].join(', ');
    const key = reference.uid || nameOf(reference);
    add(`${nameOf(reference)} ${key}`, { section: 'metadata.ownerReferences', text, slot: { at: 'owner', key } });
  }
  return fields;
}

/** The only fields of a pod's spec that Chaperone sets. */
function shutdownFieldsOf(pod: KubeObject): [key: string, field: Field][] {
  const { spec } = typed<V1Pod>(pod);
  const by = delayRecordOf(pod)?.by;
  const field = (section: string, key: string, value: unknown): [string, Field][] =>
    value === undefined ? [] : [[key, { section, text: `${key}: ${shown(value)}`, by }]];
  return [
    ...field('spec', 'terminationGracePeriodSeconds', spec?.terminationGracePeriodSeconds),
    ...containersIn(spec).flatMap((container) =>
      field(`spec.containers[${container?.name}].lifecycle`, 'preStop', container?.lifecycle?.preStop),
    ),
  ];
}

function shown(value: unknown): string {
  return typeof value === 'string' && /^[\w(][\w%./:@()-]*$/.test(value) ? value : JSON.stringify(value);
}
