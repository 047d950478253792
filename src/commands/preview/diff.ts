import { changedFields } from '../../analysis/simulate/fields.js';
import {
  childNameOf,
  differs,
  restartsPods,
  titleOf,
  wouldChange,
  type Effect,
  type Report,
} from '../../analysis/simulate/report.js';
import type { Skip } from '../../engine/contract/findings.js';
import { companionMarkOf } from '../../engine/ledger/companions.js';
import type { Output, Style } from '../../terminal/output.js';

interface Line {
  readonly text: string;
  readonly style?: Style | undefined;
}

export function printDiff(report: Report, output: Output): void {
  const print = (title: string, effect: Effect): void => {
    const lines = [...changesTo(effect), ...remarksOn(effect).map(({ text, style }) => ({ text: `! ${text}`, style }))];
    if (lines.length === 0) return;
    output.line(title, 'bold');
    for (const { text, style } of lines) output.line(text, style);
    output.line();
  };
  for (const effect of report.effects) {
    print(titleOf(effect) + lifecycleSuffix(effect), effect);
    for (const child of effect.children ?? []) print(`Each new ${childNameOf(child)} of ${titleOf(effect)}`, child);
  }
  output.line(summaryOf(report));
}

/** A restart, skips, unmet requirements, and what audited and paused policies would do. */
export function remarksOn(effect: Effect): Line[] {
  const { skips, audits } = effect;
  const restart: Line = { text: 'its pods restart, as its pod template changes', style: 'yellow' };
  return [
    ...(restartsPods(effect) ? [restart] : []),
    ...skips.map(({ by, message, severity }): Line => ({
      text: `${by}: ${message}`,
      style: severity === 'note' ? 'dim' : 'yellow',
    })),
    ...audits.flatMap(({ by, wouldChange: steps }) =>
      steps.map((step): Line => ({ text: `${by} is not enforced; it would ${step}`, style: 'cyan' })),
    ),
  ];
}

function lifecycleSuffix({ before, after }: Effect): string {
  if (after === undefined) return ' (deleted)';
  return before === undefined ? ` (created by ${companionMarkOf(after)?.by})` : '';
}

function changesTo(effect: Effect): Line[] {
  const fields = changedFields(effect);
  if (fields.length === 0) return differs(effect) ? [{ text: '  only its ledger changes', style: 'dim' }] : [];
  return fields.flatMap(({ section, from, to, cause }, index) => {
    const comment = cause ? `  # ${cause}` : '';
    const lines: Line[] = section === fields[index - 1]?.section ? [] : [{ text: `  ${section}:` }];
    if (from !== undefined) lines.push({ text: `-   ${from}${to === undefined ? comment : ''}`, style: 'red' });
    if (to !== undefined) lines.push({ text: `+   ${to}${comment}`, style: 'green' });
    return lines;
  });
}

function summaryOf({ effects, refusals, examined }: Report): string {
  const skipsUnder = (effect: Effect): Skip[] => [effect, ...(effect.children ?? [])].flatMap(({ skips }) => skips);
  const isUnmet = ({ reason }: Skip): boolean => reason === 'MissingRequired' || reason === 'Forbidden';
  const isAudited = ({ audits, children = [] }: Effect): boolean =>
    audits.some(({ wouldChange: steps }) => steps.length > 0) || children.some(isAudited);
  const audited = effects.filter(isAudited).length;
  const delayed = effects.filter(({ skips }) => skips.some(({ newPods }) => newPods)).length;
  const counts = {
    'to change': effects.filter((effect) => effect.before && effect.after && wouldChange(effect)).length,
    'to create': effects.filter(({ before }) => !before).length,
    'to delete': effects.filter(({ after }) => !after).length,
    'to restart': effects.filter(restartsPods).length,
    'to change once enforced': audited,
    'with skips': effects.filter((effect) => skipsUnder(effect).some((skip) => !isUnmet(skip) && !skip.newPods)).length,
    'to get a shutdown delay as pods are replaced': delayed,
    'short of a requirement': effects.filter((effect) => skipsUnder(effect).some(isUnmet)).length,
    refused: refusals.length,
  };
  const parts = Object.entries(counts).flatMap(([what, count]) => (count > 0 ? `${count} ${what}` : []));
  if (audited + delayed === 0 && !effects.some(wouldChange)) parts.unshift('nothing to change');
  return `${examined} ${examined === 1 ? 'object' : 'objects'}: ${parts.join(', ')}.`;
}
