import { outputTo } from '../../src/terminal/output.js';
import { currentRelease, install, previousChart } from './chart.js';
import { measureDrains } from './check-drains.js';
import { checkReplicas } from './check-install.js';
import { checkSwitch, startReader } from './check-run-mode.js';
import { checkUpgrade } from './check-upgrade.js';
import { NAMESPACE } from './names.js';
import { createNamespace } from './namespaces.js';
import type { Suite } from './suite.js';
import { cellsOf, problemsOf, surgeSentence } from './verdict.js';

/** Runs the checks in turn, and throws at the first that fails. */
export async function runChecks(suite: Suite): Promise<void> {
  const { options, say } = suite;
  const { previousImage } = options;
  const previous = previousImage && { image: previousImage, chart: options.previousChart ?? (await previousChart()) };
  await createNamespace(suite, NAMESPACE);

  if (previous) {
    const calls = await checkUpgrade(suite, previous);
    say(`PASS: the last release upgrades, its policy goes on working, and the webhook answered all ${calls} calls`);
  }

  say(`Installing ${options.image.name}`);
  await install(suite, currentRelease(suite));
  await checkReplicas(suite);
  say('PASS: the chart installs, with its probes, its security context and in-cluster credentials');

  await checkSwitch(suite, await startReader(suite));
  say("PASS: runmode reaches a running container's file with no restart");

  const measurement = await measureDrains(suite);
  console.log();
  outputTo(process.stdout).table(cellsOf(measurement));
  console.log(`\n${surgeSentence(measurement)}\n`);
  const problems = problemsOf(measurement);
  if (problems.length > 0) throw new Error(problems.join('; '));
  say("PASS: no protected workload lost a request, and Chaperone's own pods were evicted too");
}
