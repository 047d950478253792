import { explanationOf } from '../../analysis/explain/explanation.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { needsOnlyMetadata, policyKindNamed } from '../../engine/policies/registry.js';
import { kindId, resourceName } from '../../model/kinds.js';
import { GROUP } from '../../model/names.js';
import { quote } from '../../model/syntax.js';
import { outputTo, warn } from '../../terminal/output.js';
import { serialize } from '../../terminal/serialize.js';
import { drainSection } from '../drain-check/index.js';
import { installedSettings, listPolicies, openView, withSession, type InstallFlags } from '../session.js';
import { resolveType, splitArguments } from './resource-names.js';
import { printExplanation } from './text.js';

export interface ExplainOptions extends InstallFlags {
  readonly namespace?: string;
  readonly output: 'text' | 'json';
}

export async function explain(first: string, second: string | undefined, options: ExplainOptions): Promise<void> {
  const { type, name } = splitArguments(first, second);

  const explanation = await withSession(options, async ({ client, namespace: fromContext }) => {
    const { resource, rivals } = await resolveType(client, type);
    if (rivals.length > 0)
      warn(`${quote(type)} is taken as ${resourceName(resource)}, not ${rivals.map(resourceName).join(' or ')}`);
    const kind = kindId(resource.group, resource.kind);
    const namespace = resource.namespaced ? (options.namespace ?? fromContext) : undefined;
    const metadataOnly = needsOnlyMetadata(BEHAVIOURS, kind);
    const object = await client.get({ resource, namespace, name }, { metadataOnly });
    if (object === undefined)
      throw new Error(`${kind}/${name} not found${namespace ? ` in namespace ${namespace}` : ''}`);

    const [installed, stored] = await Promise.all([
      installedSettings(client, options),
      listPolicies(client, namespace),
    ]);
    // A namespaced policy never reaches a cluster-scoped object, so it is no loss if those cannot be listed.
    const inScope = (policyKind: string): boolean =>
      resource.namespaced || !policyKindNamed(BEHAVIOURS, policyKind)?.namespaced;
    const objects = stored.objects.filter((policy) => inScope(policy.kind));
    const unknownKinds = new Set([...stored.unknownKinds].filter(inScope));
    if (unknownKinds.size > 0)
      warn(`you may not list ${[...unknownKinds].sort().join(', ')}, so only the edits of such policies are shown`);

    const { settings, wasRead } = installed;
    const managed = new Set(installed.managed);
    // Without the Deployment we cannot tell whether this kind is managed, so assume that it is.
    if (!wasRead && resource.group !== GROUP) managed.add(resourceName(resource));
    const view = await openView(client, { settings, managed }, { objects, unknownKinds });
    const planned = await view.run(() => explanationOf(object, view));
    if (kind !== 'Node') return planned;
    return { ...planned, sections: [...planned.sections, await drainSection(client, name, options)] };
  });

  const out = outputTo(process.stdout);
  const { sections, ...common } = explanation;
  const policies = common.policies.map((report) => ({ ...report, forOtherKinds: undefined }));
  const data = { ...common, policies, ...Object.fromEntries(sections.map(({ field, data }) => [field, data])) };
  if (options.output === 'json') out.raw(serialize(data, 'json'));
  else printExplanation(explanation, out);
}
