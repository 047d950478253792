/** The three ways in which the pool gets drained. */

import type { V1Node } from '@kubernetes/client-node';
import { startProcess } from '../control-plane/process.js';
import { WAIT_MS } from './cluster.js';
import { selectorOf, SUITE_LABELS } from './names.js';
import type { Suite } from './suite.js';
import { readLine } from './terminal.js';

/** Drains the pool, or lets the user do it. `settle` waits until every workload is whole again. */
export async function drainPool(suite: Suite, settle: () => Promise<unknown>): Promise<void> {
  const { cluster, options, site } = suite;
  const { drainer } = options;
  if (drainer.kind === 'kubectl') {
    for (const node of site.nodes) await drainNode(suite, node, settle);
    return;
  }

  const timeout = AbortSignal.timeout(drainer.timeoutMs);
  const signal = AbortSignal.any([timeout, ...(cluster.signal ? [cluster.signal] : [])]);
  try {
    if (drainer.kind === 'command') await runCommand(suite, drainer.command, signal);
    else
      await readLine(
        'The load is running. Upgrade or roll the pool now, and press Enter when that has ended. ',
        signal,
      );
  } catch (error) {
    throw timeout.aborted ? new Error('The drain outlasted --drain-timeout') : error;
  }
  await settle();
}

async function drainNode(
  { cluster, cleanup, say }: Suite,
  node: string,
  settle: () => Promise<unknown>,
): Promise<void> {
  say(`Draining ${node}`);
  if ((await cluster.get<V1Node>(`node/${node}`)).spec?.unschedulable) {
    throw new Error(`Someone else has cordoned ${node} since the run began`);
  }
  const uncordon = cleanup.add(`uncordoning ${node}`, (cluster) => cluster.kubectl(['uncordon', node]));
  const flags = [`--pod-selector=${selectorOf(SUITE_LABELS)}`, '--ignore-daemonsets', `--timeout=${WAIT_MS / 1000}s`];
  // At its own timeout, kubectl says which pods are left, so it gets the time to reach that.
  await cluster.kubectl(['drain', node, ...flags], { timeoutMs: 2 * WAIT_MS });
  await settle();
  await uncordon();
}

async function runCommand({ say }: Suite, command: string, signal: AbortSignal): Promise<void> {
  say(`Running ${command}`);
  signal.throwIfAborted();
  const shell = startProcess('/bin/sh', ['-c', command], { showOutput: true });
  // The shell leads a process group, and a signal to the group also reaches the programs that it started.
  const stop = (): void => {
    if (shell.running && shell.pid !== undefined) process.kill(-shell.pid, 'SIGTERM');
    void shell.stop();
  };
  signal.addEventListener('abort', stop);
  const code = await shell.exited;
  signal.removeEventListener('abort', stop);
  signal.throwIfAborted();
  if (code !== 0) throw new Error(`--drain-command exited with ${code}`);
}
