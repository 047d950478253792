/** A behaviour that exists only in this file gets everything that the shipped ones have. */
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { V1Service } from '@kubernetes/client-node';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { chartFiles } from '../../dev/generate/chart-files.js';
import { CHART_DIR } from '../../dev/generate/render-chart.js';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { createProgram } from '../../src/commands/program.js';
import type { Behaviour } from '../../src/engine/contract/behaviour.js';
import { conflict, skip, want, type Finding } from '../../src/engine/contract/findings.js';
import { companionName } from '../../src/engine/ledger/companions.js';
import { withLedger } from '../../src/engine/ledger/ledger.js';
import { matching, reachOf } from '../../src/engine/policies/match.js';
import { clusterMatch, commonFields } from '../../src/engine/schema/fields.js';
import { definePolicyKind } from '../../src/engine/schema/policy-kind.js';
import { nameOf } from '../../src/model/keys.js';
import { typed } from '../../src/model/objects.js';
import {
  attachChaperone,
  describeCluster,
  eventually,
  outputOf,
  policy,
  reservePort,
  routeWebhooks,
  type ControlPlane,
} from '../support/cluster.js';

const OPT_OUT = 'chaperone.dev/exposure';
const spec = z.strictObject({ ...commonFields, match: clusterMatch, from: z.number().default(0) });

/** From a given time, labels each Service with its type and gives it a NetworkPolicy. */
const exposure: Behaviour<z.output<typeof spec>> = {
  policyKinds: [
    definePolicyKind({
      kind: 'ClusterExposurePolicy',
      shortName: 'cep',
      namespaced: false,
      description: 'A test.',
      spec,
    }),
  ],
  annotations: [OPT_OUT],
  watches: [{ kind: 'Service', fields: ['spec.type'] }],
  permissions: [{ kind: 'NetworkPolicy', verbs: ['get', 'list', 'watch', 'create', 'delete'], why: 'Companions.' }],
  companions: [{ kind: 'NetworkPolicy', noun: 'Firewall', disable: (companion) => companion }],
  reach: ({ match }) => reachOf(match),
  plan(subject, policies, view) {
    const findings: Finding[] = [];
    const [winner] = matching(policies, subject, view, findings);
    if (winner === undefined) return findings;
    const { object } = subject;
    if (object.metadata.annotations?.[OPT_OUT])
      return [...findings, skip(winner.id, conflict('Hidden', 'it has opted out'))];
    if (view.now < winner.spec.from) return [...findings, { type: 'requeue', at: winner.spec.from }];

    const { namespace } = object.metadata;
    const name = companionName(nameOf(object));
    const lookup = view.get({ kind: 'NetworkPolicy', namespace, name });
    const blank = {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { namespace, name },
      spec: { podSelector: {} },
    };
    const desired = withLedger(blank, [], { name, of: nameOf(object), by: winner.id });
    if (lookup.state === 'absent') findings.push({ type: 'companion', by: winner.id, existing: undefined, desired });
    return [...findings, want(winner, { at: 'label', key: 'exposure' }, typed<V1Service>(object).spec?.type, true)];
  },
  explain: {
    section(object) {
      const type = typed<V1Service>(object).spec?.type;
      return { field: 'exposure', data: type, title: 'Exposure', lines: [`it is a ${type}`] };
    },
  },
};

(BEHAVIOURS as Behaviour[]).push(exposure);

/** The chart, with the files that `npm run generate` would write for it. */
async function install(plane: ControlPlane): Promise<void> {
  const chart = join(plane.dir, 'chart');
  await cp(CHART_DIR, chart, { recursive: true });
  for (const [name, text] of chartFiles()) await writeFile(join(chart, 'files', name), text);
  outputOf(await plane.helm(['install', 'chaperone', chart, '--namespace', 'chaperone-system', '--create-namespace']));
}

/** A child process would not have the behaviour, so commands run in this one. */
async function chaperone(...args: string[]): Promise<string> {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await createProgram('').parseAsync(args, { from: 'user' });
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}

describeCluster('a sixth behaviour', { chaperone: false, prepare: install }, (cluster) => {
  it('gets admission, reconciling, status, explain and undo', async () => {
    const { api, plane } = cluster;
    const installation = await attachChaperone(plane);
    onTestFinished(installation.close);
    const port = await reservePort();
    await routeWebhooks(plane, port);
    const flags = ['--host', '127.0.0.1', '--port', `${port}`, '--ops-port', '0', '--log-level', 'error'];
    const serving = createProgram('').parseAsync(
      ['serve', ...flags, '--kubeconfig', await installation.writeKubeconfig()],
      { from: 'user' },
    );
    const stop = () => (process.emit('SIGINT'), serving);
    await installation.waitForWebhook();

    const namespace = await cluster.namespace();
    const service = (name: string, annotations = {}) => ({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace, name, annotations },
      spec: { ports: [{ port: 80 }] },
    });
    const old = await api.create(service('old'));
    const hidden = await api.raw.create(service('hidden', { [OPT_OUT]: 'off' }));
    expect(hidden.warnings).toEqual([]);

    const match = { kinds: ['Service'], namespaces: [namespace] };
    await expect(api.create(policy('ClusterExposurePolicy', 'bad', { match, form: 1 }))).rejects.toThrow(
      'spec.form: unknown field',
    );
    // Nothing changes in the cluster at this time, so only the requeue can bring the label.
    const from = Date.now() + 3000;
    const rule = await api.create(policy('ClusterExposurePolicy', 'types', { match, from }));
    await eventually(async () => expect((await api.get(old)).metadata.labels).toEqual({ exposure: 'ClusterIP' }));
    expect(Date.now()).toBeGreaterThanOrEqual(from);
    const companion = { kind: 'NetworkPolicy', namespace, name: 'old-service-chaperone' };
    expect(await api.find(companion)).toBeDefined();
    await eventually(async () =>
      expect((await cluster.eventsOf(old)).map(({ reason }) => reason)).toEqual(['FirewallCreated']),
    );

    expect((await api.create(service('new'))).metadata.labels).toEqual({ exposure: 'ClusterIP' });
    await eventually(async () =>
      expect((await cluster.waitReady(rule)).status).toMatchObject({
        matched: 3,
        conflicts: 1,
        problems: [{ object: `Service/${namespace}/hidden`, reason: 'Hidden' }],
      }),
    );

    const explain = ['explain', 'svc/old', '-n', namespace, '--kubeconfig', plane.kubeconfig];
    expect(await chaperone(...explain)).toContain('Exposure:\n  it is a ClusterIP');
    expect(JSON.parse(await chaperone(...explain, '-o', 'json'))).toMatchObject({
      exposure: 'ClusterIP',
      edits: [{ key: 'exposure', by: 'ClusterExposurePolicy/types' }],
    });

    await stop();
    await chaperone('undo', '--yes', '--backup', join(plane.dir, 'backup.yaml'), '--kubeconfig', plane.kubeconfig);
    expect((await api.get(old)).metadata).not.toHaveProperty('labels');
    expect([await api.find(companion), await api.find(rule)]).toEqual([undefined, undefined]);
  });
});
