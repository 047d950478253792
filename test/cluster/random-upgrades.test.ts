/**
 * Upgrades random clusters with the real scheduler and controllers, in one random order each, and fails if `upgrade-
 * check` passed one that sticks or strands a pod.
 */
import { appendFile } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  describeCluster,
  installChaperone,
  startKubelet,
  type Installation,
  type Kubelet,
} from '../support/cluster.js';
import { PRIORITY_CLASSES } from '../support/upgrades/objects.js';
import { rehearse, tally, type Trial } from '../support/upgrades/trial.js';
import { TAINTED_NODE } from '../support/upgrades/retries.js';
import { UpgradeSite } from '../support/upgrades/site.js';
import { upgrade } from '../support/upgrades/upgrade.js';

const SEED = Number(process.env.UPGRADE_SEED ?? 1);
const CASES = Number(process.env.UPGRADE_CASES ?? 32);
/** The numbers of the only cases to run, such as `3,17`. */
const ONLY = process.env.UPGRADE_ONLY?.split(',').map(Number);
/** A file that gets each cluster and its real upgrade as a line of JSON, since the seed does not decide the scheduler's ties. */
const RECORD = process.env.UPGRADE_RECORD;
const AT_ONCE = 8;
const CASE_TIMEOUT_MS = 30_000;
/** The last quarter of the cases have a policy with surge. */
const FIRST_WITH_SURGE = Math.ceil(CASES * 0.75);
const options = {
  chaperone: false,
  audit: false,
  // A new node is then open at once, with no taint for the test to lift.
  apiServerFlags: ['--disable-admission-plugins=TaintNodesByCondition'],
  // A quota also counts a pod whose creation has failed, until it is next counted from the start.
  controllerManagerFlags: ['--resource-quota-sync-period=5s'],
};

describeCluster(`upgrade-check, against real upgrades of random clusters (seed ${SEED})`, options, (cluster) => {
  const numbers = ONLY ?? Array.from({ length: CASES }, (_, index) => index);
  const timeout = Math.max(numbers.length, AT_ONCE) * CASE_TIMEOUT_MS;
  const trials: Trial[] = [];
  let kubelet: Kubelet;

  beforeAll(async () => {
    await cluster.plane.startScheduler({ podMaxBackoffSeconds: 1 });
    kubelet = await startKubelet(cluster.plane, { startMs: () => 0 });
    for (const object of [TAINTED_NODE, ...PRIORITY_CLASSES]) await cluster.api.create(object);
  });
  afterAll(() => {
    kubelet?.stop();
    console.table(tally(trials));
  });

  async function compare(site: UpgradeSite): Promise<void> {
    await site.build();
    const before = { name: site.name, drawn: site.drawn, now: Date.now(), objects: await site.read() };
    const trial = { ...before, report: rehearse(before), real: await upgrade(site) };
    trials.push(trial);
    if (RECORD) await appendFile(RECORD, `${JSON.stringify(trial)}\n`);
    const about = JSON.stringify({ ...trial, objects: undefined });
    // Every feature of these clusters is modelled, so none is `Unknown`.
    const verdicts = ['Blocked', 'Strands', ...(trial.real.end === 'complete' ? ['Waits', 'Drains'] : [])];
    expect.soft(verdicts, about).toContain(trial.report.verdict);
  }

  async function compareAll(chaperone?: Installation): Promise<void> {
    const left = numbers.filter((index) => index >= FIRST_WITH_SURGE === Boolean(chaperone));
    const work = async (): Promise<void> => {
      for (let index; (index = left.shift()) !== undefined;) {
        const site = new UpgradeSite(cluster, kubelet, `site-${index}`, { seed: SEED, index, chaperone });
        await compare(site).catch((error: unknown) => expect.soft(error, JSON.stringify(site.drawn)).toBeUndefined());
        await site.clear();
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
  }

  it('never passes an upgrade that sticks or strands a pod', { timeout }, () => compareAll());

  describe('with Chaperone', () => {
    let chaperone: Installation;
    beforeAll(async () => {
      chaperone = await installChaperone(cluster.plane, {});
      await chaperone.start();
    });
    afterAll(() => chaperone?.close());

    it('does not do so under surge either', { timeout }, () => compareAll(chaperone));
  });

  it.skipIf(ONLY)('passes most of the upgrades that complete, and has seen some that do not', () => {
    const { all } = tally(trials);
    expect(all!.failed).toBeGreaterThan(0);
    expect(all!.falseAlarms).toBeLessThan(all!.complete / 4);
  });
});
