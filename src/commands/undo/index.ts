/** `chaperone undo`. It keeps no state of its own: each run starts from the policies and ledgers that are stored. */
import { createInterface } from 'node:readline';
import { policyIdOf } from '../../engine/contract/policy.js';
import { isForbidden } from '../../kube/errors.js';
import { sleep } from '../../kube/waiting.js';
import { InputError, messageOf } from '../../model/errors.js';
import { outputTo, printable, type Output } from '../../terminal/output.js';
import { progressOn } from '../../terminal/progress.js';
import {
  installedSettings,
  listPolicies,
  policySetOf,
  withSession,
  type InstallFlags,
  type StoredPolicies,
} from '../session.js';
import { saveBackup } from './backup.js';
import { deletePolicies } from './policies.js';
import { obstaclesIn, section, showPlan } from './report.js';
import { Reverter, type Item, type Survey } from './reverter.js';
import type { Run } from './run.js';

export interface UndoOptions extends InstallFlags {
  readonly backup: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

/**
 * The wait before each round of writes. A replica that has not yet seen a policy's deletion redoes its edits, so one
 * round may not be enough.
 */
const ROUND_PAUSES_MS = [0, 500, 2000];

export async function undo(options: UndoOptions): Promise<void> {
  if (!options.yes && !options.dryRun && !(process.stdin.isTTY && process.stderr.isTTY)) {
    throw new InputError('there is no terminal to ask on; pass --yes to go ahead, or --dry-run to see the plan');
  }
  const out = outputTo(process.stdout);
  const progress = progressOn(process.stderr);
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort(new Error('interrupted; run undo again to finish'));
  // Once only, so that a second Ctrl-C ends the process at once.
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    const isClean = await withSession(options, async ({ client, reader, cluster }) => {
      const { settings, managed } = await installedSettings(client, options);
      out.line(`Cluster: ${cluster}`, 'bold');
      out.line();
      return planAndUndo(
        { client, reader, settings, managed, progress, signal: interruption.signal },
        cluster,
        options,
        out,
      );
    });
    if (!isClean) process.exitCode = 1;
  } finally {
    progress.clear();
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

async function planAndUndo(run: Run, cluster: string, options: UndoOptions, out: Output): Promise<boolean> {
  const reverter = new Reverter(run);
  const policies = await listPolicies(run.reader);
  const survey = await reverter.survey({ objects: [], unknownKinds: policies.unknownKinds });
  const obstacles = obstaclesIn(survey, policies);
  showPlan(out, policies.objects, survey, options.dryRun === true);
  section(out, 'Cannot be taken back', obstacles, 'red');

  if (policies.objects.length === 0 && workIn(survey).length === 0) {
    out.line(obstacles.length === 0 ? 'Nothing to undo.' : 'Nothing else to undo.');
    return obstacles.length === 0;
  }
  if (options.dryRun) {
    out.line('Dry run: nothing was changed.');
    return obstacles.length === 0;
  }
  if (!options.yes && !(await confirm(cluster, run.signal))) {
    out.line('Nothing was changed.');
    return false;
  }

  if (policies.objects.length > 0) {
    const path = await saveBackup(options.backup, policies.objects);
    out.line(`Saved the policies to ${path}; kubectl apply -f brings them back.`);
  }
  const left = await carryOut(run, reverter, policies);
  section(out, 'Not taken back', left, 'red');
  const except = survey.delayedPods > 0 ? ', but for the shutdown delay of running pods' : '';
  if (left.length === 0) out.line(`Every policy, edit and companion is gone${except}.`, 'green');
  else out.line('The undo is incomplete. It is safe to run undo again.');
  return left.length === 0;
}

/**
 * Deletes the policies and takes their edits back. Resolves with a line for each thing left; empty if all is undone.
 */
async function carryOut(run: Run, reverter: Reverter, policies: StoredPolicies): Promise<string[]> {
  const undeleted = await deletePolicies(run, policySetOf(policies, run.settings));
  let remaining = await listPolicies(run.reader);
  let survey = await reverter.survey(remaining);
  for (const pause of ROUND_PAUSES_MS) {
    const work = workIn(survey).filter(({ key }) => !isForbidden(reverter.failures.get(key)));
    if (work.length === 0) break;
    await sleep(pause, run.signal);
    await reverter.takeBack(work);
    remaining = await listPolicies(run.reader);
    survey = await reverter.survey(remaining);
  }
  return [
    ...remaining.objects.map((policy) => {
      const why = policy.metadata.deletionTimestamp ? 'a finalizer keeps it from going' : 'it was created meanwhile';
      return `${policyIdOf(policy)}: ${undeleted.get(policyIdOf(policy)) ?? why}`;
    }),
    ...workIn(survey).map(
      ({ key }) => `${key}: ${messageOf(reverter.failures.get(key) ?? 'something keeps putting it back')}`,
    ),
    ...obstaclesIn(survey, remaining),
  ];
}

function workIn({ items }: Survey): Item[] {
  return items.filter(({ action }) => action !== 'none');
}

/** Anything but a yes is a no, Ctrl-C and Ctrl-D included. */
async function confirm(cluster: string, signal: AbortSignal): Promise<boolean> {
  // A long plan scrolls the cluster's name off the screen, so the question repeats it.
  process.stderr.write(`Undo all of this in ${printable(cluster)}? [y/N] `);
  const lines = createInterface({ input: process.stdin, signal });
  const answer = await new Promise<string | undefined>((resolve) => {
    lines.once('line', resolve).once('close', () => resolve(undefined));
  });
  lines.close();
  if (answer === undefined) process.stderr.write('\n');
  return /^y(?:es)?$/i.test(answer?.trim() ?? '');
}
