/** The live objects, planned under the stored policies and again under those of the files. Only reads are sent. */
import { differs, noEffect, type Effect, type Report } from '../../analysis/simulate/report.js';
import { withoutSecretData } from '../../analysis/simulate/secrets.js';
import { Simulation } from '../../analysis/simulate/simulation.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Skip } from '../../engine/contract/findings.js';
import { isPolicy, policyIdOf, type StoredPolicy } from '../../engine/contract/policy.js';
import { needsOnlyMetadata } from '../../engine/policies/registry.js';
import type { Manifest } from '../../files/manifests.js';
import { checkPolicies, placeManifests } from '../../files/world.js';
import type { KubeClient } from '../../kube/client.js';
import { InputError } from '../../model/errors.js';
import { DEFAULT_KINDS, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { installedSettings, listPolicies, openView, policySetOf, withSession } from '../session.js';
import type { PreviewOptions } from './flags.js';

export async function previewCluster(read: readonly Manifest[], options: PreviewOptions): Promise<Report> {
  const policies = read.filter(({ object }) => isPolicy(object));
  if (policies.length === 0) throw new InputError('--cluster needs policies, and the files hold none');
  const warnings = policies.length < read.length ? ['with --cluster, only the policies in the files count'] : [];

  return withSession(options, async ({ client, namespace }) => {
    const manifests = placeManifests(policies, options.namespace ?? namespace, BEHAVIOURS);
    const stored = await listPolicies(client);
    if (stored.unknownKinds.size > 0) {
      warnings.push(
        `you may not list ${[...stored.unknownKinds].join(', ')}, so stored policies of these kinds are left out`,
      );
    }
    const view = await openView(client, await installedSettings(client, options), stored);
    warnings.push(...(await view.run((each) => checkPolicies(manifests, each))));

    const ids = new Set(manifests.map(({ object }) => policyIdOf(object)));
    const byId = new Map(
      [...stored.objects, ...manifests.map(({ object }) => object)].map((object) => [policyIdOf(object), object]),
    );
    const proposed = policySetOf({ ...stored, objects: [...byId.values()] }, view.settings);
    const involved = [...view.policies.all, ...proposed.all].filter(({ id }) => ids.has(id));
    const objects = await listReached(client, view, involved, options.output === 'diff');

    const baseline = new Simulation(view, objects);
    await baseline.settle();
    baseline.rewind();
    view.policies = proposed;
    const trial = new Simulation(view, objects);
    await trial.settle();
    const effects = compare(baseline, trial, ids).map(withoutSecretData);
    return { effects, refusals: [], warnings, examined: objects.length };
  });
}

/**
 * Lists the objects that the policies may reach. Pass the stored versions too: edits are taken back where they reached.
 */
async function listReached(
  client: KubeClient,
  view: ClusterView,
  policies: readonly StoredPolicy[],
  brief: boolean,
): Promise<KubeObject[]> {
  const scopes = new Map<KindId, Set<string | undefined>>();
  for (const policy of policies) {
    // An invalid policy keeps its edits but no longer says where they are, so every default kind is searched.
    const { namespace } = policy.object.metadata;
    const { kinds, namespaces = [undefined] } = policy.valid
      ? policy.reach
      : { kinds: DEFAULT_KINDS, namespaces: [namespace] };
    for (const kind of kinds) scopes.set(kind, new Set([...(scopes.get(kind) ?? []), ...namespaces]));
  }
  const lists: KubeObject[][] = [];
  for (const [kind, namespaces] of scopes) {
    const resource = view.kind(kind);
    if (!resource?.managed) continue;
    const metadataOnly = kind === 'Secret' || (brief && needsOnlyMetadata(BEHAVIOURS, kind));
    for (const namespace of resource.namespaced && !namespaces.has(undefined) ? namespaces : [undefined]) {
      lists.push(await client.list({ resource, namespace }, { metadataOnly }));
    }
  }
  return lists.flat();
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
