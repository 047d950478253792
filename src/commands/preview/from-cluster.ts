/** The live objects, planned under the stored policies and again under those of the files. Only reads are sent. */
import { differs, noEffect, type Effect, type Report } from '../../analysis/simulate/report.js';
import { withoutSecretData } from '../../analysis/simulate/secrets.js';
import { Simulation } from '../../analysis/simulate/simulation.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import type { Skip } from '../../engine/contract/findings.js';
import { policyIdOf } from '../../engine/contract/policy.js';
import { policiesAmong } from '../../engine/policies/api-version.js';
import type { PolicySet } from '../../engine/policies/policy-set.js';
import type { Manifest } from '../../files/manifests.js';
import { checkPolicies } from '../../files/world.js';
import { InputError } from '../../model/errors.js';
import { append } from '../../model/lists.js';
import type { KubeObject } from '../../model/objects.js';
import { unreadMessage } from '../../views/cluster-reader.js';
import type { RemoteView } from '../../views/remote-view.js';
import { placeManifests } from '../../views/static-view.js';
import { installedSettings, listPolicies, openView, policySetOf, withSession } from '../session.js';
import type { PreviewOptions } from './flags.js';
import { Scope } from './scope.js';

export interface ClusterReport extends Report {
  /** Whether the user was refused something that the preview needed. */
  readonly isPartial: boolean;
}

export async function previewCluster(read: readonly Manifest[], options: PreviewOptions): Promise<ClusterReport> {
  const policies = policiesAmong(read, BEHAVIOURS);
  if (policies.length === 0) throw new InputError('--cluster needs policies, and the files hold none');
  const warnings = policies.length < read.length ? ['with --cluster, only the policies in the files count'] : [];

  return withSession(options, async (session) => {
    const { client, reader, namespace } = session;
    const manifests = placeManifests(policies, options.namespace ?? namespace, BEHAVIOURS);
    const stored = await listPolicies(reader);
    const view = await openView(session, await installedSettings(client, options), stored);
    append(warnings, await view.run((each) => checkPolicies(manifests, each, stored.objects)));

    const ids = new Set(manifests.map(({ object }) => policyIdOf(object)));
    const byId = new Map(
      [...stored.objects, ...manifests.map(({ object }) => object)].map((object) => [policyIdOf(object), object]),
    );
    const proposed = policySetOf({ ...stored, objects: [...byId.values()] }, view.settings);
    const involved = [...view.policies.all, ...proposed.all].filter(({ id }) => ids.has(id));
    const scope = new Scope(reader, view, options.output === 'diff');
    await scope.addReachedBy(involved);

    // Each round can only add objects, so this ends.
    let effects: Effect[];
    let changed: KubeObject[];
    do {
      const baseline = await simulate(view, view.policies, scope.objects);
      effects = compare(baseline, await simulate(view, proposed, scope.objects), ids);
      changed = effects.filter(differs).flatMap(({ before, after }) => after ?? before ?? []);
    } while (await scope.addAffectedBy(changed, proposed.all));

    const isPartial = reader.unread.size > 0;
    if (isPartial) warnings.push(unreadMessage(reader.unread.values(), 'changes may be missing'));
    return {
      effects: effects.map(withoutSecretData),
      refusals: [],
      warnings,
      examined: scope.objects.length,
      isPartial,
    };
  });
}

/** Leaves the view as it found it. */
async function simulate(view: RemoteView, policies: PolicySet, objects: readonly KubeObject[]): Promise<Simulation> {
  const original = view.policies;
  view.policies = policies;
  const simulation = new Simulation(view, objects);
  await simulation.settle();
  simulation.rewind();
  view.policies = original;
  return simulation;
}

/**
 * Returns the effects that the proposed policies add. Work that is already pending is in both runs, and cancels out.
 */
function compare(baseline: Simulation, trial: Simulation, ids: ReadonlySet<string>): Effect[] {
  return [...new Set([...trial.effects.keys(), ...baseline.effects.keys()])].flatMap((key) => {
    const old = baseline.effects.get(key) ?? noEffect(trial.effects.get(key)?.before);
    const next = trial.effects.get(key) ?? noEffect(old.before);
    const isNew = ({ by, message }: Skip): boolean =>
      ids.has(by) || !old.skips.some((skip) => skip.by === by && skip.message === message);
    const audits = next.audits.filter(({ by, wouldChange }) => ids.has(by) && wouldChange.length > 0);
    const effect = { ...next, before: old.after, skips: next.skips.filter(isNew), audits };
    return differs(effect) || effect.skips.length + audits.length > 0 ? [effect] : [];
  });
}
