/** Processor time when selectors use expressions in place of `matchLabels`, and when policies match by wildcards. */
import type { Figure, Suite } from '../suite.js';
import type { Form } from './forms.js';
import { checkCluster, checkFiles, checkPolicies, drainCheck, leader, library, upgradeCheck } from './measure.js';
import type { Workloads } from './workloads.js';

interface Case {
  readonly id: string;
  readonly label: string;
  readonly deployments: number;
  /** Each is compared with `matchLabels`. */
  readonly forms: readonly Form[];
  readonly secondsOf: (size: Workloads) => Promise<number>;
}

const CASES: readonly Case[] = [
  { id: 'check', label: 'check', deployments: 2000, forms: ['In', 'Exists', 'mixed'], secondsOf: checkFiles },
  { id: 'cluster', label: 'check --cluster', deployments: 2000, forms: ['In'], secondsOf: checkCluster },
  { id: 'library', label: 'the library', deployments: 2000, forms: ['In'], secondsOf: library },
  { id: 'leader', label: 'the leader', deployments: 2000, forms: ['In'], secondsOf: leader },
  { id: 'drain-check', label: 'drain-check', deployments: 5000, forms: ['Exists'], secondsOf: drainCheck },
  { id: 'upgrade-check', label: 'upgrade-check', deployments: 5000, forms: ['Exists'], secondsOf: upgradeCheck },
];

const POLICIES = 2000;
const GROWTH = 10;

async function formFigures({ id, label, deployments, forms, secondsOf }: Case): Promise<Figure[]> {
  const plain = await secondsOf({ deployments, form: 'matchLabels' });
  const figures: Figure[] = [
    {
      id: `selectors.${id}.matchLabels`,
      label: `${label}, ${deployments.toLocaleString('en')} Deployments with matchLabels: processor time`,
      value: plain,
      unit: 's',
    },
  ];
  for (const form of forms) {
    const value = (await secondsOf({ deployments, form })) / plain;
    const compared = `${label}, with ${form} selectors`;
    figures.push({ id: `selectors.${id}.${form}`, label: compared, value, unit: 'times', target: { atMost: 1.5 } });
  }
  return figures;
}

async function wildcardFigures(policies: number): Promise<Figure[]> {
  const [tenth, whole] = [await checkPolicies(policies / GROWTH), await checkPolicies(policies)];
  const label = `check, ${policies.toLocaleString('en')} policies with wildcards and ten manifests each: processor time`;
  return [
    { id: 'selectors.wildcards.cpu', label, value: whole, unit: 's' },
    {
      id: 'selectors.wildcards.growth',
      label: 'check, against a tenth of the policies and manifests',
      value: whole / tenth,
      unit: 'times',
      target: { atMost: GROWTH },
    },
  ];
}

export const run: Suite = async ({ quick, progress }) => {
  const scale = quick ? 1 / GROWTH : 1;
  const figures: Figure[] = [];
  for (const each of CASES) {
    progress(each.label);
    figures.push(...(await formFigures({ ...each, deployments: each.deployments * scale })));
  }
  progress('policies with wildcards');
  return [...figures, ...(await wildcardFigures(POLICIES * scale))];
};
