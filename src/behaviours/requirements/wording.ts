/** The words for what falls short. They go into warnings, refusals, Events, status and findings alike. */
import { conflict, note, unknownReason, type Reason } from '../../engine/contract/findings.js';
import { describeSlot } from '../../engine/ledger/slot.js';
import { CLAIM_KIND } from '../../model/claims.js';
import type { FieldPath } from '../../model/faults.js';
import { own } from '../../model/json.js';
import { kindOf } from '../../model/kinds.js';
import { quote } from '../../model/syntax.js';
import type { Place } from './judged.js';
import type { RequiringPolicy } from './rules.js';
import type { Exemption, KeyRule } from './schema.js';
import type { Verdict } from './verdicts.js';

const MAX_LISTED_VALUES = 10;
const KIND_JUDGED = { itself: undefined, pods: 'Pod', claims: CLAIM_KIND };

export interface Worded extends Reason {
  /** Where the user would put it right. */
  readonly path: FieldPath;
}

/** For a verdict that is not `compliant`. */
export function wordVerdict(verdict: Verdict): Worded {
  const { state, slot, exemption, whyUnknown = '' } = verdict;
  if (state === 'unknown') return { ...unknownReason(whyUnknown), slot, path: [] };
  if (exemption !== undefined)
    return { ...note('Exempted', `${faultOf(verdict)}, but it is ${describeExemption(exemption)}`), slot, path: [] };
  const place = verdict.judged.placeFor(verdict);
  const [reason, advice] =
    verdict.rule === 'required'
      ? ['MissingRequired', howToSet(verdict, place)]
      : ['Forbidden', howToRemove(verdict, place)];
  return worded(verdict, reason, `${faultOf(verdict)}; ${advice}`, place);
}

/** Words a change to an immutable key. `verdict` is on the object as it was before the write. */
export function wordChange(verdict: Verdict, to: string | undefined): Worded {
  const change = to === undefined ? 'removes it' : `changes it to ${shown(verdict, to)}`;
  const message = `the ${describeSlot(verdict.slot)}${onWhat(verdict)} is immutable and has the value ${shown(verdict, verdict.value ?? '')}, but this write ${change}`;
  return worded(verdict, 'Immutable', message, verdict.judged.placeFor(verdict));
}

function worded({ policy, slot, on }: Verdict, reason: string, message: string, { path }: Place): Worded {
  return {
    ...conflict(reason, withAuthorsMessage(message, policy)),
    slot,
    on: KIND_JUDGED[on],
    path: [...path, `${slot.at}s`, slot.key],
  };
}

export function withAuthorsMessage(text: string, { spec }: RequiringPolicy): string {
  const { message } = spec.require;
  return message === undefined ? text : `${text}. ${message.trim()}`;
}

export function describeExemption({ until, reason }: Exemption): string {
  return `exempt${until === undefined ? '' : ` until ${until}`}: ${reason.trim()}`;
}

/**
 * Hides a Secret's annotations. kubectl, kapp and others copy its data into them, and more people can read an Event or
 * a status than the Secret.
 */
function shown({ slot, judged }: Verdict, value: string): string {
  return slot.at === 'annotation' && kindOf(judged.written) === 'Secret' ? '(hidden)' : quote(value);
}

function onWhat({ on }: Verdict): string {
  return on === 'itself' ? '' : ` on its ${on}`;
}

function faultOf(verdict: Verdict): string {
  const { rule, entry, slot, value, isTooLong } = verdict;
  const key = describeSlot(slot);
  if (isTooLong) return `the ${key}${onWhat(verdict)} is too long to be matched against the policy's pattern`;
  if (rule === 'forbidden')
    return `${value === undefined ? '' : `the value ${shown(verdict, value)} of `}the ${key} is forbidden${onWhat(verdict)}`;
  const state = value === undefined ? 'is missing' : `is ${shown(verdict, value)}`;
  return `the ${entry.optional ? '' : 'required '}${key} ${state}${onWhat(verdict)}`;
}

function howToSet({ entry, isTooLong }: Verdict, { where = '', remark = '' }: Place): string {
  if (isTooLong) return 'shorten it';
  return `set it${where} to ${wantedValue(entry)}${entry.optional ? ', or remove it' : ''}${remark}`;
}

function howToRemove({ slot, value, judged }: Verdict, { where = '', remark = '' }: Place): string {
  if (own(judged.written.metadata[`${slot.at}s`], slot.key) === undefined)
    return 'a policy puts it there, and chaperone explain says which';
  return `${value === undefined ? 'remove' : 'change or remove'} it${where}${remark}`;
}

/** A list of every cost centre would overflow a warning, so only the first values are named. */
function wantedValue({ values, pattern }: KeyRule): string {
  if (pattern !== undefined) return `a value that matches the pattern ${quote(pattern)}`;
  if (values === undefined) return 'any value';
  const more = values.length - MAX_LISTED_VALUES;
  const listed = values.slice(0, MAX_LISTED_VALUES).map(quote).join(' or ');
  return `a value that matches ${listed}${more > 0 ? ` or ${more} more in the policy` : ''}`;
}
