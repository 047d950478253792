import { join } from 'node:path';
import { beforeAll, describe, expect, inject, it } from 'vitest';
import { NoBinariesError } from '../../dev/control-plane/binaries.js';
import { run } from '../../dev/control-plane/process.js';
import { findPromtool } from '../../dev/control-plane/promtool.js';
import { renderChart } from '../../dev/generate/render-chart.js';
import { createMetrics } from '../../src/metrics/metrics.js';
import { folderWith } from '../support/temporary-folder.js';

const helm = inject('binaries')?.helm ?? '';
const promtool = await findPromtool().catch((error: unknown) => {
  if (!(error instanceof NoBinariesError) || ['true', '1'].includes(process.env.CI ?? '')) throw error;
  console.warn(`The tests of the alert rules are skipped. ${error.message}`);
  return '';
});

/** Samples a minute apart, in promtool's notation, by series. */
type Series = Record<string, string>;

interface Case {
  readonly alert: string;
  readonly bad: Series;
  /** The alert is still quiet at the first of these minutes, and fires at the second. */
  readonly minutes: readonly [number, number];
  readonly labels?: Record<string, string>;
  readonly good: Series;
}

const ours = (metric: string, labels = 'pod="a"', namespace = 'chaperone-system') =>
  `chaperone_${metric}{job="chaperone",namespace="${namespace}",${labels}}`;
const reviews = (result: string) => ours('admission_requests_total', `webhook="mutate",result="${result}"`);
const latencies = (fastOfThousand: number): Series => {
  const bucket = (le: string) => ours('admission_duration_seconds_bucket', `webhook="mutate",le="${le}"`);
  return { [bucket('0.25')]: `0+${fastOfThousand}x60`, [bucket('0.5')]: '0+1000x60', [bucket('+Inf')]: '0+1000x60' };
};
const HOOK = 'objects.mutate.chaperone.dev';
const failedOpen = (name: string) => `apiserver_admission_webhook_fail_open_count{name="${name}"}`;
const rejected = (type: string) => `apiserver_admission_webhook_rejection_count{name="${HOOK}",error_type="${type}"}`;
const EXPIRY = 'certificate_expiry_timestamp_seconds';
const DAY = 86_400;

const CASES: Case[] = [
  {
    alert: 'ChaperoneDown',
    bad: { [ours('ready')]: '0x60', [ours('ready', 'pod="b"', 'elsewhere')]: '1x60' },
    minutes: [4, 6],
    labels: { severity: 'critical' },
    good: { [ours('ready')]: '0x60', [ours('ready', 'pod="b"')]: '1x60' },
  },
  {
    alert: 'ChaperoneDown',
    bad: {},
    minutes: [4, 6],
    labels: { severity: 'critical' },
    good: { [ours('ready')]: '1x60' },
  },
  {
    alert: 'ChaperoneCallsFailing',
    bad: { [failedOpen(HOOK)]: '0+1x60' },
    minutes: [9, 12],
    labels: { name: HOOK },
    good: { [failedOpen(HOOK)]: '7x60', [failedOpen('other.example.com')]: '0+1x60' },
  },
  {
    alert: 'ChaperoneCallsFailing',
    bad: { [rejected('calling_webhook_error')]: '0+1x60' },
    minutes: [9, 12],
    labels: { name: HOOK },
    good: { [rejected('no_error')]: '0+1x60' },
  },
  {
    alert: 'ChaperoneCallsRefused',
    bad: { [ours('refused_calls_total', 'path="missing"')]: '0+1x60' },
    minutes: [9, 12],
    labels: { path: 'missing' },
    good: { [ours('refused_calls_total', 'path="missing"')]: '0 3x60' },
  },
  {
    alert: 'ChaperonePlainRoutesOpen',
    bad: { [ours('plain_routes')]: '3x60' },
    minutes: [29, 32],
    good: { [ours('plain_routes')]: '3x10 0x50' },
  },
  {
    alert: 'ChaperoneNoLeader',
    bad: { [ours('leader')]: '0x60' },
    minutes: [4, 6],
    good: { [ours('leader')]: '0x60', [ours('leader', 'pod="b"')]: '1x60' },
  },
  {
    alert: 'ChaperoneAdmissionErrors',
    bad: { [reviews('error')]: '0+20x60', [reviews('patched')]: '0+980x60' },
    minutes: [9, 12],
    labels: { webhook: 'mutate' },
    good: { [reviews('error')]: '0+5x60', [reviews('patched')]: '0+995x60' },
  },
  {
    alert: 'ChaperoneAdmissionSlow',
    bad: latencies(980),
    minutes: [9, 12],
    labels: { webhook: 'mutate' },
    good: latencies(995),
  },
  {
    alert: 'ChaperoneReconcileErrors',
    bad: { [ours('reconcile_errors_total')]: '0+1x60' },
    minutes: [29, 32],
    good: { [ours('reconcile_errors_total')]: '0+1x10 10x50' },
  },
  {
    alert: 'ChaperoneWatchStale',
    bad: { [ours('watch_staleness_seconds', 'resource="pods"')]: '0+60x60' },
    minutes: [20, 22],
    labels: { resource: 'pods' },
    good: { [ours('watch_staleness_seconds', 'resource="pods"')]: '600x60' },
  },
  {
    // promtool's clock starts at 0. A replica that has no certificate yet reports 0.
    alert: 'ChaperoneCertificateExpiring',
    bad: { [ours(EXPIRY)]: `${6 * DAY}x60`, [ours(EXPIRY, 'pod="b"')]: `${90 * DAY}x60` },
    minutes: [14, 16],
    good: { [ours(EXPIRY)]: `${8 * DAY}x60`, [ours(EXPIRY, 'pod="b"')]: '0x60' },
  },
];

/** The labels that the Prometheus Operator gives every target of a ServiceMonitor. */
const TARGET = {
  job: 'chaperone',
  namespace: 'chaperone-system',
  service: 'chaperone',
  pod: 'a',
  container: 'chaperone',
  endpoint: 'metrics',
  instance: 'a:8080',
};

/** Where a series has a label of its target too, Prometheus renames the series' own unless it is told to honour it. */
function scrapedLabels(own: string | undefined, honorLabels: boolean): string {
  const labels = new Map(Object.entries(TARGET));
  for (const [, key = '', value = ''] of own?.matchAll(/(\w+)="([^"]*)"/g) ?? [])
    labels.set(key in TARGET && !honorLabels ? `exported_${key}` : key, value);
  return [...labels].map(([key, value]) => `${key}="${value}"`).join(',');
}

describe.skipIf(helm === '' || promtool === '')('the alert rules', () => {
  let spec: { groups: { rules: { alert: string; annotations: object }[] }[] };
  const rules = () => spec.groups.flatMap((group) => group.rules);
  beforeAll(() => {
    const objects: any[] = renderChart(helm, { prometheusRule: { enabled: true } });
    spec = objects.find(({ kind }) => kind === 'PrometheusRule').spec;
  });

  async function expectPassing(tests: object[]): Promise<void> {
    const cwd = folderWith({
      'rules.yaml': JSON.stringify(spec),
      'tests.yaml': JSON.stringify({ rule_files: ['rules.yaml'], tests }),
    });
    const { code, stdout, stderr } = await run(promtool, ['test', 'rules', 'tests.yaml'], { cwd });
    expect(code, stdout + stderr).toBe(0);
  }

  it('are valid, and each has a case', async () => {
    const file = join(folderWith({ 'rules.yaml': JSON.stringify(spec) }), 'rules.yaml');
    const { code, stdout, stderr } = await run(promtool, ['check', 'rules', file]);
    expect(code, stdout + stderr).toBe(0);
    expect(new Set(CASES.map(({ alert }) => alert))).toEqual(new Set(rules().map(({ alert }) => alert)));
  });

  it("keep each team's namespace on its problems, and Chaperone's on the rest", async () => {
    const objects: any[] = renderChart(helm, { serviceMonitor: { enabled: true } });
    const [{ honorLabels }] = objects.find(({ kind }) => kind === 'ServiceMonitor').spec.endpoints;
    const exposed = await createMetrics({
      ready: () => true,
      leader: () => true,
      plainRoutes: () => 0,
      conflicts: () => 2,
      problems: () => [['team-a', 'MissingRequired', 2]],
      judged: () => [['team-a', 5]],
      queueDepth: () => 0,
      staleness: () => [['pods', 1]],
      certificateExpiry: () => undefined,
    }).render();
    const samples = [...exposed.matchAll(/^(chaperone_\w+)(?:\{(.*)\})? (.+)$/gm)];
    const series = samples.map(([, name, own, value]) => ({
      series: `${name}{${scrapedLabels(own, honorLabels)}}`,
      values: `${value}x10`,
    }));
    const teams = series.filter((each) => !each.series.includes('namespace="chaperone-system"'));
    expect(teams.map((each) => each.series.split('{')[0]).sort()).toEqual([
      'chaperone_judged_objects',
      'chaperone_problems',
    ]);

    const expr = 'sum by (namespace) (chaperone_problems{reason="MissingRequired"} > 0)';
    const test = {
      interval: '1m',
      input_series: series,
      promql_expr_test: [{ expr, eval_time: '10m', exp_samples: [{ labels: '{namespace="team-a"}', value: 2 }] }],
      alert_rule_test: [{ eval_time: '10m', alertname: 'ChaperoneDown', exp_alerts: [] }],
    };
    await expectPassing([test]);
  });

  it.each(CASES)('$alert fires only when the trouble lasts', async ({ alert, bad, good, minutes, labels }) => {
    const firing = {
      exp_labels: { severity: 'warning', ...labels },
      exp_annotations: rules().find((rule) => rule.alert === alert)?.annotations,
    };
    const at = (minute: number, ...alerts: object[]) => ({
      eval_time: `${minute}m`,
      alertname: alert,
      exp_alerts: alerts,
    });
    const given = (input: Series, ...checks: object[]) => ({
      interval: '1m',
      input_series: Object.entries(input).map(([series, values]) => ({ series, values })),
      alert_rule_test: checks,
    });
    const tests = [given(bad, at(minutes[0]), at(minutes[1], firing)), given(good, at(minutes[1]), at(60))];
    await expectPassing(tests);
  });
});
