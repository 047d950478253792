import { readFile, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { messageOf } from '../../src/model/errors.js';
import {
  Connection,
  findBinaries,
  installChaperone,
  NoBinariesError,
  outputOf,
  runChaperone,
  startControlPlane,
  startReplica,
  temporaryFolder,
  type Binaries,
} from '../control-plane/index.js';
import { applyExamples, tourCluster } from './cluster-tour.js';
import { tourDrain } from './drain-tour.js';
import { command, heading, say } from './narrator.js';
import { storedObjects, tourReviews } from './review-tour.js';

interface Run {
  readonly keep: boolean;
  /** Run last to first. Whatever is still starting when the demo ends goes with this process. */
  readonly cleanUps: (() => Promise<unknown>)[];
  logTail?: () => string;
}

async function demoOnControlPlane(binaries: Binaries, run: Run): Promise<void> {
  heading('Start etcd, kube-apiserver, kube-controller-manager and kube-scheduler');
  const plane = await startControlPlane({ binaries, scheduler: true });
  run.cleanUps.push(plane.stop);
  say(`Kubernetes ${(await plane.api.raw.send('GET', '/version')).body.gitVersion} is at ${plane.url}`);

  heading('Install manifests/install.yaml, and run Chaperone');
  const chaperone = await installChaperone(plane);
  run.cleanUps.push(chaperone.close);
  run.logTail = chaperone.logTail;
  const replica = await chaperone.start();
  say(`It runs as ${chaperone.user}, and the API server calls it over TLS.`);

  await tourCluster(plane);
  await tourDrain(plane);
  if (!run.keep) return;

  await applyExamples(plane);
  heading('The cluster stays up until Ctrl-C. In another terminal:');
  command(`export KUBECONFIG=${shellQuoted(plane.kubeconfig)}`);
  command(`alias kubectl=${shellQuoted(plane.binaries.kubectl)}`);
  command('kubectl -n shop get pods,pdb --show-labels');
  await replica.process.exited;
  replica.process.assertRunning();
}

async function demoOnFiles(reason: string, run: Run): Promise<void> {
  heading('There is no control plane to be had');
  say(reason);
  say('The demo runs the real TLS webhook on examples/ instead, and sends it AdmissionReviews.');
  const scratch = await temporaryFolder();
  run.cleanUps.push(scratch.remove);
  command(`chaperone certs --out ${scratch.path}`);
  outputOf(await runChaperone(['certs', '--out', scratch.path]));

  const stored = await storedObjects();
  const storedFile = join(scratch.path, 'stored.json');
  await writeFile(storedFile, JSON.stringify({ apiVersion: 'v1', kind: 'List', items: Object.values(stored) }));
  say('stored.json holds what a cluster would add: a UID for the Deployment web, and its ReplicaSet.');

  const flags = ['--from', 'examples/', '--from', storedFile, '--cert-dir', scratch.path];
  command(`chaperone serve ${flags.join(' ')}`);
  const replica = await startReplica(flags);
  run.cleanUps.push(replica.kill);
  run.logTail = () => replica.process.lines.slice(-30).join('\n');
  await replica.waitReady();

  const url = `https://localhost:${replica.port}`;
  const caFile = join(scratch.path, 'ca.crt');
  await tourReviews(new Connection(url, await readFile(caFile, 'utf8')), stored);
  if (!run.keep) return;

  heading('The webhook stays up until Ctrl-C. In another terminal:');
  command(`curl --cacert ${shellQuoted(caFile)} -H 'Content-Type: application/json' -d @review.json ${url}/mutate`);
  await replica.process.exited;
  replica.process.assertRunning();
}

function shellQuoted(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

async function main(): Promise<void> {
  const { keep } = new Command('npm run demo --')
    .description('Shows each injection happen and be undone, on a real local control plane.')
    .option('--keep', 'leave the cluster running until Ctrl-C', false)
    .parse()
    .opts<{ keep: boolean }>();
  const run: Run = { keep, cleanUps: [] };

  let ending = false;
  async function end(code: number, message: string): Promise<void> {
    // Cleaning up makes the step under way fail, and npm passes Ctrl-C on a second time.
    if (ending) return;
    ending = true;
    (code === 0 ? console.log : console.error)(`\n${message}`);
    for (const cleanUp of run.cleanUps.toReversed()) await cleanUp();
    process.exit(code);
  }
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => void end(128 + constants.signals[signal], 'Interrupted. Cleaning up.'));
  }
  process.stdout.on('error', () => void end(1, 'The output was closed. Cleaning up.'));

  try {
    await findBinaries().then(
      (binaries) => demoOnControlPlane(binaries, run),
      (error: unknown) => (error instanceof NoBinariesError ? demoOnFiles(error.message, run) : Promise.reject(error)),
    );
    await end(0, 'Done. Cleaning up.');
  } catch (error) {
    await end(1, [run.logTail?.(), `The demo failed: ${messageOf(error)}`].filter(Boolean).join('\n\n'));
  }
}

await main();
