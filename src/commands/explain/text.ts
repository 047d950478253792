/** An explanation, for people. */
import type { EditReport, Explanation } from '../../analysis/explain/explanation.js';
import type { PolicyReport } from '../../analysis/explain/policies.js';
import { describeSlot, slotKind } from '../../engine/ledger/slot.js';
import { quote } from '../../model/syntax.js';
import type { Output, Style } from '../../terminal/output.js';

export function printExplanation(explanation: Explanation, out: Output): void {
  const { object, companionOf, edits, pending, sections, skips, problems, policies } = explanation;
  const section = (title: string, lines: readonly string[], style?: Style): void => {
    if (lines.length === 0) return;
    out.line();
    out.line(`${title}:`, 'bold');
    for (const line of lines) out.line(`  ${line}`, style);
  };
  const reasonLine = ({ by, reason, message }: Explanation['problems'][number]): string =>
    `${by}: ${message} (${reason})`;
  const relevant = policies.filter(({ forOtherKinds }) => !forOtherKinds);
  const others = policies.length - relevant.length;

  out.line(object, 'bold');
  if (companionOf) out.line(`Made by Chaperone for ${companionOf.object}, under ${companionOf.by}.`);
  section('Edits', edits.length > 0 ? edits.map(editLine) : ['none']);
  section(
    'Pending',
    pending.map(({ by, change }) => `${by}: ${change}`),
    'cyan',
  );
  for (const { title, lines } of sections) section(title, lines);
  section('Skipped', skips.map(reasonLine), 'yellow');
  section('Reported by the reconciler', problems.map(reasonLine), 'red');
  section('Policies', [
    ...relevant.filter(({ matches }) => matches).flatMap(matchLines),
    ...relevant.filter(({ matchesPods }) => matchesPods).map(podsLine),
    ...relevant
      .filter(({ matches, matchesPods }) => !matches && !matchesPods)
      .map(({ policy, why = '' }) => `${policy} does not apply: ${why}`),
    ...(others > 0 ? [`${others === 1 ? '1 policy is' : `${others} policies are`} for other kinds`] : []),
  ]);
}

function editLine(edit: EditReport): string {
  const { value, before, by } = edit;
  if (slotKind(edit).isReference) return `${by}: ${describeSlot(edit)} to ${value}`;
  const unset = edit.mayBeAdopted ? 'was added or adopted, and goes with the policy' : 'was not set';
  return `${by}: ${describeSlot(edit)} is ${quote(value)}, ${before === null ? unset : `was ${quote(before)}`}`;
}

function podsLine({ policy, mode }: PolicyReport): string {
  return mode === 'Enforce' ? `${policy} applies to its pods` : `${policy} matches its pods, but its mode is ${mode}`;
}

function matchLines({ policy, mode, wouldChange = [], wouldSkip = [] }: PolicyReport): string[] {
  if (mode === 'Enforce') return [`${policy} applies`];
  return [
    `${policy} matches, but its mode is ${mode}`,
    ...(wouldChange.length > 0 ? wouldChange : ['change nothing']).map((change) => `  would ${change}`),
    ...wouldSkip.map((message) => `  would report: ${message}`),
  ];
}
