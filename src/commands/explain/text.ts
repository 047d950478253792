/** An explanation, for people. */
import type { EditReport, Explanation } from '../../analysis/explain/explanation.js';
import { OTHER_KINDS, type Verdict } from '../../analysis/explain/policies.js';
import { describeBudget } from '../../behaviours/disruption/budget.js';
import type { BudgetReport } from '../../behaviours/disruption/explain.js';
import { describeSlot } from '../../engine/ledger/slot.js';
import { quote } from '../../model/syntax.js';
import type { Output, Style } from '../../terminal/output.js';

export function printExplanation(explanation: Explanation, out: Output): void {
  const { object, companionOf, edits, pending, budget, skips, problems, policies } = explanation;
  const section = (title: string, lines: readonly string[], style?: Style): void => {
    if (lines.length === 0) return;
    out.line();
    out.line(`${title}:`, 'bold');
    for (const line of lines) out.line(`  ${line}`, style);
  };
  const reasonLine = ({ by, reason, message }: Explanation['problems'][number]): string =>
    `${by}: ${message} (${reason})`;
  const relevant = policies.filter(({ why }) => why !== OTHER_KINDS);
  const others = policies.length - relevant.length;

  out.line(object, 'bold');
  if (companionOf) out.line(`Made by Chaperone for ${companionOf.object}, under ${companionOf.by}.`);
  section('Edits', edits.length > 0 ? edits.map(editLine) : ['none']);
  section(
    'Pending',
    pending.map(({ by, change }) => `${by}: ${change}`),
    'cyan',
  );
  section('PodDisruptionBudget', budget ? [budgetLine(budget)] : []);
  section('Skipped', skips.map(reasonLine), 'yellow');
  section('Reported by the reconciler', problems.map(reasonLine), 'red');
  section('Policies', [
    ...relevant.filter(({ matches }) => matches).flatMap(matchLines),
    ...relevant.filter(({ matches }) => !matches).map(({ policy, why = '' }) => `${policy} does not apply: ${why}`),
    ...(others > 0 ? [`${others === 1 ? '1 policy is' : `${others} policies are`} for other kinds`] : []),
  ]);
}

function editLine(edit: EditReport): string {
  const { at, value, before, by } = edit;
  if (at === 'owner') return `${by}: owner reference to ${value}`;
  return `${by}: ${describeSlot(edit)} is ${quote(value)}, ${before === null ? 'was not set' : `was ${quote(before)}`}`;
}

function budgetLine(budget: BudgetReport): string {
  if (budget.state === 'present') return `${budget.by}: ${budget.name}, ${describeBudget(budget)}`;
  return `${budget.state === 'absent' ? 'none' : 'unknown'}: ${budget.why}`;
}

function matchLines({ policy, mode, wouldChange = [], wouldSkip = [] }: Verdict): string[] {
  if (mode === 'Enforce') return [`${policy} applies`];
  return [
    `${policy} matches, but its mode is ${mode}`,
    ...(wouldChange.length > 0 ? wouldChange : ['change nothing']).map((change) => `  would ${change}`),
    ...wouldSkip.map((message) => `  would report: ${message}`),
  ];
}
