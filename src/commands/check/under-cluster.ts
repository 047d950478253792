/** Files, judged as if they were applied to the cluster. Only reads are sent. */
import { checkWorld } from '../../analysis/check/check.js';
import { inOrder, type CheckReport, type Finding } from '../../analysis/check/finding.js';
import { ALL_POLICIES } from '../../analysis/check/not-judged.js';
import { asApplied, asDenying, kindsWithImmutableKeys, updateFindings } from '../../analysis/check/updates.js';
import { inputsOf, worldAmong, type Input } from '../../analysis/simulate/world.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { isPolicy, policyIdOf } from '../../engine/contract/policy.js';
import { needsOnlyMetadata } from '../../engine/policies/registry.js';
import type { Manifest } from '../../files/manifests.js';
import { InputError } from '../../model/errors.js';
import { keyOfObject, namespaceOf } from '../../model/keys.js';
import { kindOf, resourceOf } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import { addTo } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import { MAX_SEPARATE_READS, type ClusterReader } from '../../views/cluster-reader.js';
import type { RemoteView } from '../../views/remote-view.js';
import { readPolicies } from '../policy-source.js';
import { installedSettings, openView, withSession } from '../session.js';
import type { CheckOptions } from './flags.js';
import { unreadKind } from './unread.js';

export function checkUnderCluster(
  read: readonly Manifest[],
  skippedFolders: readonly string[],
  options: CheckOptions,
): Promise<CheckReport> {
  // With only policies in the files, nothing is judged, but a pass would suggest that the cluster meets them.
  if (read.every(({ object }) => isPolicy(object)))
    throw new InputError(
      "with files, --cluster judges only their objects, and they hold none; to try policies on the cluster's objects, use --cluster-policies or preview --cluster",
    );
  return withSession(options, async (session) => {
    const { reader } = session;
    // A context with no namespace gives `default`. The user did not choose that, so it counts as no namespace.
    const namespace = options.namespace ?? (session.namespace === 'default' ? undefined : session.namespace);
    const files = inputsOf(read, BEHAVIOURS, namespace);
    const names = [...new Set(files.flatMap(({ object }) => namespaceOf(object) ?? []))];

    const stored = await readPolicies(reader, names, options);
    const proposed = files.map(({ object }) => object).filter(isPolicy);
    const replaced = new Set(proposed.map(policyIdOf));
    const kept = stored.objects.filter((policy) => !replaced.has(policyIdOf(policy)));
    const policies = [...new Map([...kept, ...proposed].map((policy) => [policyIdOf(policy), policy])).values()];
    const setup = await installedSettings(session.client, options);
    const view = await openView(session, setup, { ...stored, objects: policies.map(asDenying) });

    const namespaces = await readNamespaces(reader, names);
    const described = new Set(files.map(({ created }) => keyOfObject(created)));
    const borrowed = [...kept, ...[...namespaces.values()].filter((each) => !described.has(keyOfObject(each)))];
    const inputs = [...borrowed.map(asInput), ...files.map((input) => withStoredKeys(input, namespaces))];
    const world = worldAmong(inputs, BEHAVIOURS, setup.settings, options.resource);
    const report = await checkWorld(world, skippedFolders, view);

    const updates = await reviewUpdates(files, view, reader);
    const unread = [...reader.unread.values()].map((resource) => unreadKind(resource, false));
    // If policies could not be listed, the cluster may well have some, so the "no policies" finding is dropped.
    const findings = report.findings.filter(({ object }) => object !== ALL_POLICIES || stored.unknownKinds.size === 0);
    return { ...report, findings: inOrder([...findings, ...updates, ...unread]) };
  });
}

/** Unless they are many, each is read by name, since a namespace's admin may get their own and not list them. */
async function readNamespaces(reader: ClusterReader, names: readonly string[]): Promise<Map<string, KubeObject>> {
  const [resource, wanted] = [resourceOf('Namespace'), new Set<string | undefined>(names)];
  const keep = (object: KubeObject): KubeObject | undefined => (wanted.has(object.metadata.name) ? object : undefined);
  const listed = names.length > MAX_SEPARATE_READS ? await reader.tryEverywhere(resource, keep) : undefined;
  if (listed !== undefined) return new Map(listed.map((object) => [keyOfObject(object), object]));
  const namespaces = new Map<string, KubeObject>();
  for (const name of names) {
    const lookup = await reader.get({ resource, name });
    if (lookup.state === 'found') namespaces.set(keyOfObject(lookup.object), lookup.object);
  }
  return namespaces;
}

function asInput(object: KubeObject): Input {
  const source = `<cluster> ${keyOfObject(object)}`;
  return { object, created: object, source, locate: () => source, isUnplaced: false, isStored: true };
}

/** A Namespace in the files keeps the labels that others have given it in the cluster. */
function withStoredKeys(input: Input, namespaces: ReadonlyMap<string, KubeObject>): Input {
  const stored = namespaces.get(keyOfObject(input.created));
  if (stored === undefined) return input;
  return { ...input, object: asApplied(input.object, stored), created: asApplied(input.created, stored) };
}

async function reviewUpdates(files: readonly Input[], view: RemoteView, reader: ClusterReader): Promise<Finding[]> {
  const kinds = kindsWithImmutableKeys(view.policies.all.filter((policy) => policy.valid));
  const byKind = new Map<string, Input[]>();
  for (const input of files) if (kinds.has(kindOf(input.object))) addTo(byKind, kindOf(input.object), input);
  const findings: Finding[] = [];
  for (const [kind, inputs] of byKind) {
    const resource = view.kind(kind);
    if (resource === undefined) continue;
    const byKey = new Map<string, Input[]>();
    for (const input of inputs) addTo(byKey, keyOfObject(input.object), input);
    const namespaces = [...new Set(inputs.flatMap(({ object }) => object.metadata.namespace ?? []))];
    const wanted = (object: KubeObject): KubeObject | undefined =>
      byKey.has(keyOfObject(object)) ? object : undefined;
    const metadataOnly = needsOnlyMetadata(BEHAVIOURS, kind);
    const storedObjects =
      kind === 'Namespace'
        ? (
            await readNamespaces(
              reader,
              inputs.flatMap(({ object }) => object.metadata.name ?? []),
            )
          ).values()
        : await reader.collectIn(resource, namespaces, wanted, { metadataOnly });
    for (const stored of storedObjects)
      for (const input of byKey.get(keyOfObject(stored)) ?? [])
        append(findings, await view.run((each) => updateFindings(input, stored, each)));
  }
  return findings;
}
