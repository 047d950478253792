/** Picks the winning value for each slot, and makes the edits. */
import { valueAt } from '../../model/json.js';
import { append } from '../../model/lists.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import type { ClusterView } from '../contract/behaviour.js';
import { conflict, note, type Reason, type Skip, type Want } from '../contract/findings.js';
import { byPrecedence, type Source } from '../contract/policy.js';
import type { Change, Subject } from '../contract/subject.js';
import type { Declared } from '../ledger/declared.js';
import { isEdit } from '../ledger/ledger.js';
import { missingMaps } from '../ledger/map-slots.js';
import type { Edit, Slot } from '../ledger/slot-kind.js';
import { bySlot, describeSlot, Draft, readSlot, sameSlot, slotKind } from '../ledger/slot.js';
import { TIER } from '../policies/compile.js';
import { firstAnswer } from '../policies/registry.js';
import { adoptedEntry } from './adoption.js';

export interface Settlement {
  /** The object as it should be. If nothing changes, it is the same reference as the object that was planned. */
  readonly object: KubeObject;
  /** The entries that its ledger should have. */
  readonly edits: readonly Edit[];
  readonly changes: readonly Change[];
  readonly skips: readonly Skip[];
}

interface Contest {
  readonly slot: Slot;
  readonly wants: Want[];
  readonly edit: Edit | undefined;
}

interface Resolution {
  /** The slot's ledger entry before, and after. */
  readonly standing: Edit | undefined;
  readonly entry: Edit | undefined;
  readonly change: Change | undefined;
}

/** Makes the edits, and leaves rewriting the ledger to the caller. */
export function settle(subject: Subject, wants: readonly Want[], declared: Declared, view: ClusterView): Settlement {
  const draft = new Draft(subject.object);
  const edits: Edit[] = [];
  const changes: Change[] = [];
  const skips: Skip[] = [];

  let open = contestsOf(subject.edits, wants).map((contest) => {
    const resolution = resolve(contest, subject, declared, skips);
    const adopted = contest.edit === undefined ? adoptedEntry(contest.slot, contest.wants, subject, view) : undefined;
    return adopted ? { ...resolution, entry: adopted } : resolution;
  });
  // One change can lift the veto on another. Vetoed changes are therefore retried, so that a second plan has no work.
  for (;;) {
    const madeBefore = changes.length;
    const vetoed = new Map<Resolution, Skip>();
    for (const resolution of open) {
      const { standing, entry, change } = resolution;
      if (change !== undefined) {
        const veto =
          subject.withhold?.(change) ??
          firstAnswer(view.policies.behaviours, (behaviour) => behaviour.guard?.(change, subject, draft, view)) ??
          recordingProblem(entry, subject);
        if (veto !== undefined) {
          vetoed.set(resolution, { ...veto, by: change.by, slot: { at: change.at, key: change.key } });
          continue;
        }
        changes.push(change);
        draft.write(standing ?? change, change.to);
      }
      if (entry !== undefined) edits.push(entry);
    }
    open = [...vetoed.keys()];
    if (open.length === 0 || changes.length === madeBefore) {
      append(
        edits,
        open.flatMap(({ standing }) => standing ?? []),
      );
      return { object: draft.object, edits, changes, skips: [...skips, ...vetoed.values()] };
    }
  }
}

function resolve(contest: Contest, { written }: Subject, declared: Declared, skips: Skip[]): Resolution {
  const { slot, edit: standing } = contest;
  const { at, key, path } = slot;
  const theirs = readSlot(written, slot);
  const winner = winnerOf(contest, theirs, skips);
  const to = winner === undefined ? theirs : winner.value;
  const from = standing?.set ?? theirs;
  const by = winner?.source.id ?? standing?.by ?? '';
  const change = to === from ? undefined : { at, key, path, from, to, by, undoes: standing?.by };
  if (winner === undefined || to === undefined || declared(slot, to)) return { standing, change, entry: undefined };
  const made = missingMaps(written, slot) || undefined;
  return { standing, change, entry: { at, key, path, set: to, was: theirs, by, made } };
}

/**
 * An object with an unreadable ledger is never edited again. So an edit is vetoed if its entry would not parse, as when
 * the value that it overwrites is not a valid label.
 */
function recordingProblem(entry: Edit | undefined, { kind, written }: Subject): Reason | undefined {
  // What a policy sets has been validated already.
  if (entry === undefined || (entry.was === undefined && !slotKind(entry).isReference)) return undefined;
  const isText =
    entry.was === undefined || typeof valueAt(written, [...slotKind(entry).parentPath(entry), entry.key]) === 'string';
  if (isText && isEdit(entry, kind)) return undefined;
  const value = quote(entry.was ?? entry.set);
  return conflict('NotRecordable', `${describeSlot(entry)} is left alone, because the ledger cannot hold ${value}`);
}

/**
 * Groups the ledger's entries and the wants by slot, in the ledger's order. The sort is stable, so a slot's entry comes
 * before its wants.
 */
function contestsOf(edits: readonly Edit[], wants: readonly Want[]): Contest[] {
  const claims = [
    ...edits.map((edit): Contest => ({ slot: edit, wants: [], edit })),
    ...wants.map((want): Contest => ({ slot: want.slot, wants: [want], edit: undefined })),
  ];
  const contests: Contest[] = [];
  for (const claim of claims.sort((a, b) => bySlot(a.slot, b.slot))) {
    const last = contests.at(-1);
    if (last !== undefined && sameSlot(last.slot, claim.slot)) append(last.wants, claim.wants);
    else contests.push(claim);
  }
  return contests;
}

export const OUTRANKED = 'Outranked';

/**
 * Whether losing is as intended, and not a conflict. A cluster policy that does not overwrite is a default, and is
 * meant to lose, except to one of the same tier and priority: then only the order of their names has decided.
 */
function givesWay(loser: Source, winner: Source): boolean {
  return loser.tier === TIER.clusterDefault && (winner.tier < loser.tier || winner.priority > loser.priority);
}

/** The want that replaces the user's value, if any does. Those that lose are added to `skips`. */
function winnerOf({ slot, wants }: Contest, theirs: string | undefined, skips: Skip[]): Want | undefined {
  const [first, ...others] = wants.sort((a, b) => byPrecedence(a.source, b.source));
  if (first === undefined) return undefined;
  for (const { source, value } of others) {
    if (value === first.value || source.id === first.source.id) continue;
    const reason = givesWay(source, first.source) ? note : conflict;
    skips.push({ by: source.id, slot, ...reason(OUTRANKED, `${describeSlot(slot)} is decided by ${first.source.id}`) });
  }
  if (theirs === first.value) return undefined;
  if (theirs === undefined || first.overwrite) return first;
  const message = `${describeSlot(slot)} keeps its own value ${quote(theirs)}, not ${quote(first.value ?? '')}`;
  for (const { source, value } of wants) {
    if (value === first.value) skips.push({ by: source.id, slot, ...conflict('KeptExisting', message) });
  }
  return undefined;
}
