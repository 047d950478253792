/** One start of Chaperone, as install.yaml runs it, against a synthetic cluster of large objects. */
import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import { configMap } from '../../dev/control-plane/builders.js';
import { bodyOf, Connection } from '../../dev/control-plane/connection.js';
import { eventually } from '../../dev/control-plane/eventually.js';
import { LOOPBACK } from '../../dev/control-plane/ports.js';
import { startProcess, temporaryFolder } from '../../dev/control-plane/process.js';
import { PROJECT_ROOT, startReplica, type Replica } from '../../dev/control-plane/replica.js';
import { valueAt } from '../../src/model/json.js';
import { issuePair, LOOPBACK_HOSTS } from '../../src/tls/issue.js';
import { CERT_FILE, KEY_FILE } from '../../src/tls/pem.js';
import { MUTATE_PATH } from '../webhook-configurations.js';
import type { Report } from './api-server.js';
import { NAMESPACE, SMALL_CONFIG_MAPS, type Size } from './objects.js';

export interface Phase {
  /** Since the process started. */
  readonly peakMib: number;
  readonly seconds: number;
  readonly reviewsMs: number[];
}

export interface Measurement {
  /** With no policy, until the caches have listed everything. */
  readonly listing: Phase;
  /** From the arrival of a policy that needs every large annotation, until its status is complete. */
  readonly reading: Phase;
  readonly pages: number;
}

/** A leader, and the API server that it watches. */
interface Leader {
  readonly replica: Replica;
  readonly connection: Connection;
  readonly report: () => Promise<Report>;
  readonly createPolicy: () => Promise<unknown>;
}

const TIMEOUT_MS = 300_000;
const REVIEW_INTERVAL_MS = 10;

async function startShipped(
  server: string,
  folder: string,
  more: readonly string[],
): Promise<{ replica: Replica; ca: string }> {
  const pair = await issuePair(LOOPBACK_HOSTS, new Date());
  const kubeconfig = {
    'current-context': 'bench',
    contexts: [{ name: 'bench', context: { cluster: 'bench', user: 'bench' } }],
    clusters: [{ name: 'bench', cluster: { server } }],
    users: [{ name: 'bench', user: {} }],
  };
  const files = { [CERT_FILE]: pair.cert, [KEY_FILE]: pair.key, kubeconfig: JSON.stringify(kubeconfig) };
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const documents = parseAllDocuments(await readFile(join(PROJECT_ROOT, 'manifests/install.yaml'), 'utf8'));
  const { spec } = documents.find((document) => document.get('kind') === 'Deployment')?.toJS().spec.template ?? {};
  const { args, env } = spec.containers[0] as { args: string[]; env: { name: string; value: string }[] };
  const flags = [...args.slice(1), '--kubeconfig', join(folder, 'kubeconfig'), '--cert-dir', folder, ...more];
  const options = { built: true, env: Object.fromEntries(env.map(({ name, value }) => [name, value])) };
  return { replica: await startReplica(flags, options), ca: pair.ca };
}

async function timeReview(connection: Connection): Promise<number> {
  const object = configMap(NAMESPACE, 'newcomer');
  const request = { uid: randomUUID(), operation: 'CREATE', userInfo: { username: 'alice' }, object };
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
  const sentAt = performance.now();
  const { response } = bodyOf(await connection.send('POST', MUTATE_PATH, {}, review));
  if (response.uid !== request.uid || !response.allowed || response.patch)
    throw new Error(`a ConfigMap should be allowed as it is, but got ${JSON.stringify(response)}`);
  return performance.now() - sentAt;
}

/** Sends reviews until `isDone`. */
async function observe({ replica, connection }: Leader, isDone: () => Promise<boolean>): Promise<Phase> {
  const startedAt = performance.now();
  const reviewsMs: number[] = [];
  do {
    replica.process.assertRunning();
    if (performance.now() - startedAt > TIMEOUT_MS) throw new Error('Chaperone does not come to an end');
    reviewsMs.push(await timeReview(connection));
    await sleep(REVIEW_INTERVAL_MS);
  } while (!(await isDone()));
  // This is the kernel's own account of the peak. It needs Linux.
  const status = await readFile(`/proc/${replica.process.pid}/status`, 'utf8');
  const peakMib = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;
  return { peakMib, seconds: (performance.now() - startedAt) / 1000, reviewsMs };
}

function check({ unexpected, status }: Report, size: Size): void {
  if (unexpected.length > 0) throw new Error(`${unexpected.length} needless requests, such as ${unexpected[0]}`);
  const counts = ['matched', 'pending', 'conflicts'].map((field) => valueAt(status, [field]));
  const matched = size.configMaps + SMALL_CONFIG_MAPS + size.deployments + (size.bulky?.count ?? 0);
  if (counts.join() !== [matched, 0, 0].join())
    throw new Error(`the policy should match ${matched} with nothing left, but says ${JSON.stringify(status)}`);
}

async function withLeader<T>(size: Size, flags: readonly string[], use: (leader: Leader) => Promise<T>): Promise<T> {
  const folder = await temporaryFolder();
  const script = join(PROJECT_ROOT, 'bench/large-objects/api-server.ts');
  const api = startProcess(process.execPath, ['--import', 'tsx', script, JSON.stringify(size)], { cwd: PROJECT_ROOT });
  let started: Awaited<ReturnType<typeof startShipped>> | undefined;
  let connection: Connection | undefined;
  try {
    const server = await eventually(() => api.lines.find((line) => line.startsWith('http://')) ?? false);
    const report = async (): Promise<Report> => (await fetch(`${server}/report`)).json() as Promise<Report>;
    started = await startShipped(server, folder.path, ['--resource=poddisruptionbudgets.policy', ...flags]);
    const { replica, ca } = started;
    connection = new Connection(`https://${LOOPBACK}:${replica.port}`, ca);
    // The first review pays for the TLS handshake and for compiling, whatever the size of the objects.
    await timeReview(connection);
    return await use({
      replica,
      connection,
      report,
      createPolicy: () => fetch(`${server}/require`, { method: 'POST' }),
    });
  } finally {
    connection?.close();
    await Promise.all([api.kill(), started?.replica.kill()]);
    await folder.remove();
  }
}

function untilListed(leader: Leader): Promise<Phase> {
  return observe(leader, async () => {
    const { watched } = await leader.report();
    const isListed = watched.includes('ConfigMap') && watched.includes('Deployment');
    return isListed && (await leader.replica.metric('chaperone_queue_depth')) === 0;
  });
}

async function untilJudged(leader: Leader, size: Size): Promise<Phase> {
  await leader.createPolicy();
  const phase = await observe(leader, async () => {
    const { status } = await leader.report();
    return status !== undefined && !JSON.stringify(status).includes('Progressing');
  });
  // The counts of a status may follow its condition by a moment.
  await eventually(async () => check(await leader.report(), size), { timeoutMs: 5000, what: 'the right result' });
  if (!(await leader.replica.metric('chaperone_leader'))) throw new Error('the leader lost its Lease');
  return phase;
}

/** Reads have no rate limit here, which is the harder case for memory. */
export function measure(size: Size): Promise<Measurement> {
  return withLeader(size, ['--write-rate=0'], async (leader) => {
    const listing = await untilListed(leader);
    const { pages, reads } = await leader.report();
    if (reads > 0) throw new Error(`${reads} objects were read one by one, although there is no policy`);
    return { listing, reading: await untilJudged(leader, size), pages };
  });
}

/** From the start, with the shipped flags, until a policy has judged every object. */
export function measureWhole(size: Size): Promise<Phase> {
  return withLeader(size, [], (leader) => untilJudged(leader, size));
}

/** How many objects are read under `--write-rate 1`, in the first `seconds` of a policy that needs them all. */
export function countReads(size: Size, seconds: number): Promise<number> {
  return withLeader(size, ['--write-rate=1'], async (leader) => {
    await untilListed(leader);
    await leader.createPolicy();
    const until = performance.now() + seconds * 1000;
    await observe(leader, () => Promise.resolve(performance.now() >= until));
    const { reads } = await leader.report();
    if (reads === 0) throw new Error('no object was read, although the policy needs their values');
    return reads;
  });
}
