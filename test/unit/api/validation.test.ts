import { expect, it } from 'vitest';
import { reviewPolicy, reviewWrite } from '../../../src/engine/planning/review.js';
import { formatFault } from '../../../src/model/faults.js';
import { ALICE, policy, stored, viewOf } from '../../support/planning.js';

function review(kind: string, spec: object) {
  const view = viewOf(policy(kind, 'p', spec));
  const reviews = view.policies.all.map((compiled) => reviewPolicy(compiled, view));
  return {
    faults: reviews.flatMap(({ faults }) => faults.map(formatFault)),
    warnings: reviews.flatMap(({ warnings }) => warnings),
  };
}

const match = { kinds: ['Deployment'] };
const parent = { kind: 'CronJob', name: 'nightly' };
const selector = { matchLabels: { app: 'db' } };

it.each<[string, object, string[]]>([
  ['MetadataPolicy', {}, ['spec.match: is required']],
  ['MetadataPolicy', { match: { ...match, selecter: {} } }, ['spec.match.selecter: unknown field']],
  ['MetadataPolicy', { match: { ...match, namespaces: ['bank'] } }, ['spec.match.namespaces: unknown field']],
  ['MetadataPolicy', { match: { kinds: [] } }, ['spec.match.kinds: must not be empty']],
  [
    'MetadataPolicy',
    { match: { kinds: ['pods', 'Widget', 'Node'] } },
    ['did you mean Pod?', 'needs its group', 'cluster-scoped'],
  ],
  ['MetadataPolicy', { match, labels: { spot: true } }, ['spec.labels.spot: must be a string; put it in quotes']],
  [
    'MetadataPolicy',
    { match, labels: { a: 'b c', 'chaperone.dev/x': 'y' } },
    ['spec.labels.a: a label value', 'no policy may'],
  ],
  ['MetadataPolicy', { match, mode: 'enforce' }, ['spec.mode: must be one of Enforce, Audit, Paused']],
  ['MetadataPolicy', { match, target: 'PodTemplate', labelsPath: 'spec.labels' }, ['for custom kinds only']],
  ['MetadataPolicy', { match, annotations: { a: 'b' }, removeAnnotations: ['a'] }, ['is also in spec.annotations']],
  ['ClusterMetadataPolicy', { match: { kinds: ['Node'] }, labels: { agentpool: 'x' } }, ["decides a node's pool"]],
  ['NodePoolLabelSet', { labels: { 'node-role.kubernetes.io/gpu': '', 'notkubernetes.io/a': '' } }, []],
  [
    'NodePoolLabelSet',
    { labels: { 'node-role.kubernetes.io/master': '', 'a.k8s.io/b': '' } },
    ['reserved', 'reserved'],
  ],
  ['NodePoolLabelSet', { labels: { 'node-restriction.kubernetes.io/a': '' } }, ['never granted']],
  [
    'ClusterInheritancePolicy',
    { match, annotations: [{ key: 'a', default: 'x', allowed: ['y'] }] },
    ['not among the allowed'],
  ],
  ['ClusterDisruptionPolicy', { match, minAvailable: 1, maxUnavailable: 1 }, ['cannot be set together']],
  ['ClusterDisruptionPolicy', { match, minAvailable: '101%' }, ['spec.minAvailable: must be a whole number of pods']],
  ['ClusterDisruptionPolicy', { match, minAvailable: true }, ['spec.minAvailable: must be a whole number of pods']],
  ['ClusterDisruptionPolicy', { match: { kinds: ['DaemonSet'] } }, ['no scale subresource']],
  ['OwnershipClaim', { parent, children: { kinds: ['ConfigMap'], selector: {} } }, ['would adopt everything']],
  [
    'OwnershipClaim',
    { parent, children: { kinds: ['Job', 'Node'], selector } },
    ['manages its own Job', 'cluster-scoped'],
  ],
])('%s %j has the faults %j', (kind, spec, faults) => {
  expect(review(kind, spec).faults).toEqual(faults.map((text): unknown => expect.stringContaining(text)));
});

it('advises quotes only where they would help', () => {
  expect(review('MetadataPolicy', { match: { ...match, names: [{ a: 'b' }] }, labels: { a: ['b'] } }).faults).toEqual([
    'spec.match.names[0]: must be a string',
    'spec.labels.a: must be a string',
  ]);
});

it.each([
  [{ match, target: 'PodTemplate' }, 'restarts the pods'],
  [{ match: { kinds: ['Widget.example.com'] } }, '--resource widgets.example.com'],
])('admits %j with a warning', (spec, warning) => {
  expect(review('MetadataPolicy', { ...spec, labels: { a: 'b' } })).toEqual({
    faults: [],
    warnings: [expect.stringContaining(warning)],
  });
});

const requiring = (value: string) => ({ match, require: { annotations: [{ key: 'oncall', values: [value] }] } });

it.each([
  ...['?*', '?*@example.com', 'team-?*', 'cc-????'].map((value) => [value, '? as a wildcard']),
  ...['.*', '.+', '^team', 'prod-.*', 'https://.*', 'cc-[0-9]+', 'cc-\\d*', '(dev|prod)'].map((value) => [
    value,
    'regular',
  ]),
])('warns of the annotation pattern %s, and keeps its policy working', (value, warning) => {
  const { faults, warnings } = review('MetadataPolicy', requiring(value));
  expect([faults, warnings]).toEqual([[], [expect.stringContaining(warning)]]);
  expect(warnings[0]).toContain('spec.require.annotations[0].values[0]: ');
});

it.each(['*', '*@example.com', 'v1.*', '*.*', 'https://example.com/run?*', '["a-b"]', 'why?', 'GET|POST'])(
  'takes the annotation pattern %s in silence',
  (value) => expect(review('MetadataPolicy', requiring(value))).toEqual({ faults: [], warnings: [] }),
);

it.each<[object, string[]]>([
  [{ match, target: 'PodTemplate', annotations: { a: 'b' } }, ['PodTemplate has no effect']],
  [{ match, target: 'PodTemplate', labelsFromNamespace: ['a'] }, ['restarts the pods']],
  [{ match: { kinds: ['Job'] }, target: 'PodTemplate', labelsFromNamespace: ['a'] }, []],
  [{ match: { kinds: ['CronJob'] }, target: 'PodTemplate', labels: { a: 'b' } }, []],
  [{ match: { kinds: ['Pod'], names: ['web'] }, labels: { a: 'b' } }, ['only a pod of that very name']],
  [{ match: { kinds: ['Pod'], names: ['web-*', 'db-0'] }, labels: { a: 'b' } }, []],
])('admits %j with the warnings %j', (spec, texts) => {
  const warnings = texts.map((text): unknown => expect.stringContaining(text));
  expect(review('MetadataPolicy', spec)).toEqual({ faults: [], warnings });
});

it.each([
  ['chaperone.dev/owner', 'web', 'not of the form'],
  ['chaperone.dev/owner', 'Deployment.apps/web', 'cannot own itself'],
  ['chaperone.dev/pdb', 'false', 'must be "off"'],
  ['chaperone.dev/min-available', 'half', 'must be a whole number'],
  ['runmode', 'fast', 'use one of "none"'],
])('refuses %s: %s, but only in the write that sets it', (key, value, message) => {
  const view = viewOf(
    policy('ClusterInheritancePolicy', 'p', { match, annotations: [{ key: 'runmode', allowed: ['none'] }] }),
  );
  const object = stored('Deployment', 'web', { annotations: { [key]: value } });
  expect(reviewWrite(object, ALICE, view).faults.map(formatFault)).toEqual([expect.stringContaining(message)]);
  expect(reviewWrite(object, { ...ALICE, oldObject: object }, view).faults).toEqual([]);
});
