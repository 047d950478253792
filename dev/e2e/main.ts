/** Tests Chaperone under the real kubelets of the cluster that KUBECONFIG names. See docs/end-to-end.md. */

import { messageOf } from '../../src/model/errors.js';
import { runChecks } from './checks.js';
import { Cleanup } from './cleanup.js';
import { Cluster } from './cluster.js';
import { NAMESPACE, SYSTEM_NAMESPACE } from './names.js';
import { parseOptions, USAGE, type Options } from './options.js';
import { preflight, type Site } from './preflight.js';
import { readLine } from './terminal.js';

function plan(cluster: Cluster, site: Site, { drainer }: Options): string {
  const drains =
    drainer.kind === 'kubectl'
      ? "It cordons and drains each of these nodes in turn, evicting only its own pods and Chaperone's."
      : `It keeps up a load while ${drainer.kind === 'manual' ? 'you drain' : 'your command drains'} these nodes.`;
  return `Context: ${cluster.context}
Server:  ${site.server}
Nodes:   ${site.nodes.join(', ')}

The suite installs Chaperone with its CRDs and webhooks, and uses the namespaces ${NAMESPACE} and ${SYSTEM_NAMESPACE}.
${drains}
Afterwards it removes what it created.
`;
}

/** Gives the exit code: 0 if every check passed and nothing is left in the cluster. */
async function runSuite(options: Options, signal: AbortSignal): Promise<number> {
  const cluster = await Cluster.current(signal);
  const site = await preflight(cluster, options);
  console.log(plan(cluster, site, options));
  if (!options.yes && !/^y(es)?$/i.test((await readLine('Go on? [y/N] ', signal)).trim())) {
    console.log('Nothing was changed.');
    return 1;
  }

  const start = performance.now();
  const say = (text: string): void =>
    console.log(`${((performance.now() - start) / 1000).toFixed(0).padStart(4)}s  ${text}`);
  const cleanup = new Cleanup(cluster.context);
  let passed = false;
  try {
    await runChecks({ cluster, cleanup, options, site, say });
    passed = true;
  } catch (error) {
    say(signal.aborted ? 'Interrupted' : `FAIL: ${messageOf(error)}`);
  }

  say('Cleaning up');
  const failures = await cleanup.run();
  for (const failure of failures) say(`FAIL: ${failure}. Finish that by hand.`);
  if (!options.previousImage) say('NOT TESTED: the upgrade from the last release, which needs --previous-image');
  passed &&= failures.length === 0;
  say(passed ? 'Passed' : 'Failed');
  return passed ? 0 : 1;
}

async function main(args: string[]): Promise<number> {
  if (args.includes('--help')) {
    console.log(USAGE);
    return 0;
  }
  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());
  // The cleanup must still run when the terminal has closed, or the reader of a pipe has gone.
  process.stdout.on('error', () => interruption.abort());

  let options: Options | undefined;
  try {
    options = parseOptions(args, process.env, process.stdin.isTTY === true);
    return await runSuite(options, interruption.signal);
  } catch (error) {
    console.error(interruption.signal.aborted ? '\nInterrupted' : messageOf(error));
    if (options === undefined) console.error(`\n${USAGE}`);
    return 2;
  }
}

process.exitCode = await main(process.argv.slice(2));
