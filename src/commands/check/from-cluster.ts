/** Reads what the server would cache, with the user's own rights. Only reads are sent. */
import { checkStored } from '../../analysis/check/check.js';
import { inOrder, type CheckReport } from '../../analysis/check/finding.js';
import { judgedInCluster } from '../../analysis/check/judged.js';
import { noPolicies } from '../../analysis/check/not-judged.js';
import { policyFindings } from '../../analysis/check/policies.js';
import { isWatched } from '../../engine/policies/registry.js';
import { InputError } from '../../model/errors.js';
import { namespaceOf } from '../../model/keys.js';
import { kindId, resourceOf } from '../../model/kinds.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';
import type { RemoteView } from '../../views/remote-view.js';
import { readPolicies } from '../policy-source.js';
import { installedSettings, openView, unreadPolicyKinds, withSession } from '../session.js';
import type { CheckOptions } from './flags.js';
import { unlistedKinds, unreadKind } from './unread.js';

export function checkCluster(options: CheckOptions): Promise<CheckReport> {
  const { namespace } = options;
  return withSession(options, async (session) => {
    const stored = await readPolicies(session.reader, namespace === undefined ? undefined : [namespace], options);
    const installed = await installedSettings(session.client, options);
    const view = await openView(session, installed, stored);
    const { objects, forbidden } = await readObjects(view, namespace);
    // With `-n`, the faults of cluster policies are left out. An invalid one is still listed, since it checks nothing.
    const policies = view.policies.all.filter(
      ({ valid, object }) => namespace === undefined || !valid || object.metadata.namespace === namespace,
    );
    const hasNone = stored.objects.length + stored.unknownKinds.size === 0;
    const findings = inOrder([
      ...(hasNone ? [noPolicies(`the cluster holds no policies${namespace ? ` for ${namespace}` : ''}`)] : []),
      ...[...unreadPolicyKinds(stored), ...forbidden].map((resource) => unreadKind(resource, namespace === undefined)),
      ...(installed.wasRead ? [] : unlistedKinds(view, namespace, options.excludeResource ?? [])),
      ...(await view.run((each) => policies.flatMap(({ object }) => policyFindings(object, each)))),
      ...(await checkStored(objects, view)),
    ]);
    const warnings: string[] = [];
    if (view.settings.excludedNamespaces.has(namespace ?? ''))
      warnings.push(`the namespace ${namespace} is excluded, so no policy applies in it`);
    const judged = judgedInCluster([...objects, ...policies.map(({ object }) => object)], view, namespace);
    return { findings, warnings, judged, objects: objects.length, policies: stored.objects.length };
  });
}

/** Returns the objects of the managed kinds. The kinds that plans only look at, such as budgets, go into the view. */
async function readObjects(
  view: RemoteView,
  namespace: string | undefined,
): Promise<{ objects: KubeObject[]; forbidden: ApiResource[] }> {
  const forbidden: ApiResource[] = [];
  const lists: KubeObject[][] = [];
  if (namespace !== undefined) {
    const lookup = await view.run((each) => each.get({ kind: 'Namespace', name: namespace }));
    if (lookup.state === 'absent') throw new InputError(`the namespace ${namespace} does not exist`);
    if (lookup.state === 'found') lists.push([lookup.object]);
    else forbidden.push(resourceOf('Namespace'));
  }
  for (const resource of view.kinds) {
    const kind = kindId(resource.group, resource.kind);
    if (!isWatched(view.policies.behaviours, kind, resource) || (namespace && !resource.namespaced)) continue;
    const listed = await view.list(resource, namespace);
    // An unmanaged kind is listed only for plans to read. If that is refused, a plan that needs it reports so itself.
    if (!resource.managed) continue;
    if (listed === undefined) forbidden.push(resource);
    else lists.push(listed);
  }
  const objects = lists.flat().filter((object) => !view.settings.excludedNamespaces.has(namespaceOf(object) ?? ''));
  return { objects, forbidden };
}
