/** What a write is warned of, and what it is refused for. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Subject } from '../../engine/contract/subject.js';
import { readSlot } from '../../engine/ledger/slot.js';
import { memoized } from '../../model/multimap.js';
import { controllerOf } from '../../model/objects.js';
import { expiriesOf, returnValuesOf } from '../inheritance/expiry-annotations.js';
import { answersForPods, isSpared, mayRefuse } from './deny.js';
import { exemptionFor } from './exemptions.js';
import type { RequiringPolicy } from './rules.js';
import { idOf, judgementsOn, type Judgement, type Verdict } from './verdicts.js';
import { wordChange, wordVerdict, type Worded } from './wording.js';

/** A wildcard may forbid thousands of one object's keys. The first few tell the user enough. */
export const MAX_WORDED = 100;

export interface Objection extends Worded {
  readonly policy: RequiringPolicy;
}

interface Objections {
  readonly denied: readonly Objection[];
  readonly warned: readonly Objection[];
}

const NONE: Objections = { denied: [], warned: [] };

/** One review asks for the refusals and for the warnings, with the same subject. */
const known = new WeakMap<Subject, Objections>();

export function objectionsTo(subject: Subject, view: ClusterView): Objections {
  const { object, kind, request } = subject;
  if (request === undefined || view.kind(kind)?.managed === false || (kind === 'Pod' && controllerOf(object)))
    return NONE;
  return memoized(known, subject, () => judgeWrite(subject, view));
}

function judgeWrite(subject: Subject, view: ClusterView): Objections {
  const { object, kind, creating, request } = subject;
  const after = judgementsOn(object, view, { creating, withPods: answersForPods(subject, view) }).filter(isEnforced);
  // A verdict that is unknown, because something could not be read, never refuses a write.
  const failing = after.flatMap(({ verdicts }) => verdicts.filter(({ state }) => state === 'failing'));
  const needsBefore =
    failing.some(({ policy }) => mayRefuse(policy, kind)) || after.some(({ policy }) => hasImmutableKeys(policy));
  const before = request?.oldObject && needsBefore ? judgementsOn(request.oldObject, view, { withPods: true }) : [];
  const unmetBefore = new Set(before.flatMap(({ verdicts }) => verdicts.filter(({ isMet }) => !isMet).map(idOf)));

  const all = [
    ...[...changedKeys(before, after), ...expiringKeys(before.filter(isEnforced), subject)]
      .filter(([{ policy }]) => exemptionFor(policy, object, view) === undefined)
      .map(([verdict, to]) => ({ verdict, isNew: true, word: () => wordChange(verdict, to) })),
    ...failing.map((verdict) => ({
      verdict,
      isNew: !unmetBefore.has(idOf(verdict)),
      word: () => wordVerdict(verdict),
    })),
  ];
  const refusing = all.filter(({ verdict, isNew }) => isNew && mayRefuse(verdict.policy, kind));
  const denied = new Set(refusing.length > 0 && !isSpared(subject, view) ? refusing : []);
  const worded = (each: typeof all): Objection[] =>
    each.slice(0, MAX_WORDED).map(({ verdict, word }) => ({ ...word(), policy: verdict.policy }));
  return { denied: worded([...denied]), warned: worded(all.filter((each) => !denied.has(each))) };
}

function isEnforced({ policy }: Judgement): boolean {
  return policy.spec.mode === 'Enforce';
}

function hasImmutableKeys({ spec: { require } }: RequiringPolicy): boolean {
  return [require.labels, require.annotations].some((rules) => rules?.some(({ immutable }) => immutable));
}

/**
 * The immutable keys that the write changes, each with its new value. Both objects are compared after the current
 * policies' edits, so only the user's own changes show. A value that broke the rule may always be corrected.
 */
function changedKeys(before: readonly Judgement[], after: readonly Judgement[]): [Verdict, to: string | undefined][] {
  const idOfJudgement = ({ policy, judged: { on, written } }: Judgement): string =>
    `${policy.id} ${on} ${on === 'claims' ? written.metadata.name : ''}`;
  const later = new Map(after.map((each) => [idOfJudgement(each), each]));
  return before.flatMap((earlier) => {
    const next = later.get(idOfJudgement(earlier));
    if (next === undefined || (earlier.whyUnknown ?? next.whyUnknown) !== undefined) return [];
    return earlier.verdicts
      .filter(({ entry, isMet }) => entry.immutable && isMet)
      .map((verdict): [Verdict, string | undefined] => [verdict, readSlot(next.edited, verdict.slot)])
      .filter(([{ value }, to]) => value !== to);
  });
}

/** Adding an expiry makes Chaperone change the key later, so for an immutable key it counts as a change by the user. */
function expiringKeys(before: readonly Judgement[], { object, request }: Subject): [Verdict, to: string | undefined][] {
  const { oldObject = object } = request ?? {};
  const immutable = before
    .flatMap(({ verdicts }) => verdicts)
    .filter(({ entry, isMet, slot }) => entry.immutable && isMet && slot.at === 'annotation');
  return immutable.flatMap((verdict): [Verdict, string | undefined][] => {
    const { key } = verdict.slot;
    const to = returnValuesOf(object).get(key);
    const wasDue = expiriesOf(oldObject).has(key) && returnValuesOf(oldObject).get(key) === to;
    return expiriesOf(object).has(key) && !wasDue && to !== verdict.value ? [[verdict, to]] : [];
  });
}
