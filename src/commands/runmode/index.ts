/** `chaperone runmode`. It writes with the user's own rights, as `kubectl annotate` would. */
import {
  EXPIRES_ANNOTATION,
  EXPIRES_RULE,
  EXPIRES_SLOT,
  parseExpiries,
} from '../../behaviours/inheritance/expiry-annotations.js';
import { isSetByPolicy } from '../../behaviours/inheritance/expiry.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { readSlot } from '../../engine/ledger/slot.js';
import { InputError } from '../../model/errors.js';
import { keyOfObject } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { outputTo, warn } from '../../terminal/output.js';
import { serialize } from '../../terminal/serialize.js';
import { readObject, targetNamed, viewsFor } from '../explain/read.js';
import { splitArguments } from '../explain/resource-names.js';
import { withSession, type InstallFlags } from '../session.js';
import { retryingConflicts } from '../undo/run.js';
import { annotationsFor, earlierRunmode, handBack, RUNMODE, writeAnnotations } from './change.js';
import { passedOn, reportLine, reportOf } from './report.js';

export interface RunmodeOptions extends InstallFlags {
  readonly namespace?: string;
  readonly output: 'text' | 'json';
  /** In milliseconds. */
  readonly for?: number;
  readonly clear?: boolean;
}

export async function runmode(named: string, given: string | undefined, options: RunmodeOptions): Promise<void> {
  if (!/^[^/]+\/[^/]+$/.test(named)) throw new InputError('name the object as KIND/NAME, such as deploy/web');
  if (options.clear && given !== undefined) throw new InputError('give a value or --clear, not both');
  const { type, name } = splitArguments(named, undefined);
  const { clear = false, for: forMs } = options;

  const report = await withSession(options, async (session) => {
    const { client, namespace } = session;
    const target = await targetNamed(client, type, name, options.namespace ?? namespace);
    const newView = await viewsFor(session, target, options);
    const parent = await retryingConflicts(async () => {
      const stored = await readObject(client, target);
      const writes = clear || given !== undefined || forMs !== undefined;
      warnIfMalformed(stored, writes);
      if (!writes) return stored;
      const value = clear ? earlierRunmode(stored) : (given ?? presentValue(stored));
      if (value !== undefined && !clear) {
        const refusal = await newView().run((view) => refusalOf(stored, value, view));
        if (refusal !== undefined) throw refusal;
      }
      const annotations = await newView().run((view) => annotationsFor(stored, { value, forMs }, view));
      if (forMs !== undefined) {
        // A policy may overwrite the value, which would then never expire. A dry run shows that before anything is
        // changed.
        const tried = await writeAnnotations(client, target, stored, annotations, { dryRun: true });
        if (await newView().run((view) => isSetByPolicy(tried, RUNMODE, view)))
          throw new Error(
            `nothing was changed: a policy sets the run mode of ${keyOfObject(stored)}, so it would not expire; chaperone explain names the policy`,
          );
      }
      const kept = readSlot(await writeAnnotations(client, target, stored, annotations), RUNMODE);
      if (kept !== value) throw new Error(`a policy or a webhook has put its own run mode on ${keyOfObject(stored)}`);
      if (value !== readSlot(stored, RUNMODE) && (clear || forMs !== undefined))
        await retryingConflicts(async () => handBack(client, target, await readObject(client, target), stored));
      return readObject(client, target);
    });
    // A view remembers what it has read, and the parent may have changed since, so the report needs a new one.
    return newView().run((view) => reportOf(parent, view));
  });

  if (report.why !== undefined) warn(report.why);
  if (options.output === 'json') outputTo(process.stdout).raw(serialize(report, 'json'));
  else outputTo(process.stdout).line(reportLine(report));
}

function presentValue(parent: KubeObject): string {
  const value = readSlot(parent, RUNMODE);
  if (value === undefined) throw new InputError(`${keyOfObject(parent)} has no run mode to expire; give a value`);
  return value;
}

function refusalOf(parent: KubeObject, value: string, view: ClusterView): Error | undefined {
  const { state, why } = reportOf(parent, view);
  if (state === 'notInherited') return new Error(`nothing was changed: ${why}`);
  const strict = passedOn(parent, view).find(({ allowed }) => allowed?.includes(value) === false);
  const choices = strict?.allowed?.map(quote).join(', ');
  return strict && new InputError(`${quote(value)} is not allowed by ${strict.by}; use one of ${choices}`);
}

function warnIfMalformed(parent: KubeObject, isReplaced: boolean): void {
  const text = readSlot(parent, EXPIRES_SLOT);
  if (text !== undefined && parseExpiries(text) === undefined)
    warn(`${EXPIRES_ANNOTATION} ${quote(text)} is ${isReplaced ? 'dropped' : 'ignored'}, because it ${EXPIRES_RULE}`);
}
