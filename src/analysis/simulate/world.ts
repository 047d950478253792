/**
 * Treats a set of manifests as a whole cluster, called a `World`. `preview`, `check` and the library start from this.
 */
import type { Behaviour } from '../../engine/contract/behaviour.js';
import type { StoredPolicy } from '../../engine/contract/policy.js';
import { apiVersionFaults, policiesAmong } from '../../engine/policies/api-version.js';
import type { FieldPath } from '../../model/faults.js';
import { valueAt } from '../../model/json.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { settingsFrom, type SettingFlags, type Settings } from '../../model/settings.js';
import { placeManifests, StaticView } from '../../views/static-view.js';
import { SimulatedChildren } from './children.js';
import { asCreated } from './placeholders.js';
import { titleOf, type Effect } from './report.js';
import { Simulation } from './simulation.js';

export interface Manifest {
  readonly object: KubeObject;
  /** The `-f` path or `-k` folder that it came from. */
  readonly origin?: string | undefined;
  /** Where the object starts, as `file:line`. */
  readonly source: string;
  readonly locate: (path: FieldPath) => string;
}

export interface Input extends Manifest {
  readonly created: KubeObject;
  /** Neither the manifest nor `-n` names its namespace, so it was put in `default`. */
  readonly isUnplaced: boolean;
  /** True for a policy or Namespace from the cluster, which is included only so that the files can be judged. */
  readonly isStored?: boolean;
}

/** The options have the same names as the command line's flags. */
export interface WorldOptions extends Omit<SettingFlags, 'namespace'> {
  /** For objects that name none. */
  readonly namespace?: string | undefined;
  readonly chaperoneNamespace?: string | undefined;
  readonly resource?: readonly string[] | undefined;
}

export interface World {
  readonly view: StaticView;
  /** Every manifest, in its namespace. */
  readonly manifests: readonly Input[];
  /** The last manifest of each object, which is the one that `kubectl apply` leaves. */
  readonly inputs: ReadonlyMap<ObjectKey, Input>;
  /** The inputs that are policies, or are meant to be. */
  readonly policies: readonly Input[];
  /** The other inputs. */
  readonly subjects: readonly Input[];
  /** The resources that Chaperone is given beyond its defaults. */
  readonly resources: readonly string[];
  /** The namespaces that hold subjects, but have no manifest of their own. */
  readonly assumedNamespaces: ReadonlySet<string>;
  /** Warnings about what the manifests lack, such as a Namespace. */
  readonly warnings: readonly string[];
}

export function worldOf(read: readonly Manifest[], behaviours: readonly Behaviour[], options: WorldOptions): World {
  const settings = settingsFrom({ ...options, namespace: options.chaperoneNamespace });
  return worldAmong(inputsOf(read, behaviours, options.namespace), behaviours, settings, options.resource ?? []);
}

/** `namespace` is for the objects that name none. */
export function inputsOf(read: readonly Manifest[], behaviours: readonly Behaviour[], namespace?: string): Input[] {
  return placeManifests(read, namespace ?? 'default', behaviours).map((manifest, index): Input => {
    const named = read[index]?.object.metadata.namespace ?? namespace;
    const isUnplaced = named === undefined && manifest.object.metadata.namespace !== undefined;
    return { ...manifest, created: asCreated(manifest.object, index), isUnplaced };
  });
}

export function worldAmong(
  manifests: readonly Input[],
  behaviours: readonly Behaviour[],
  settings: Settings,
  resources: readonly string[],
): World {
  const inputs = new Map(manifests.map((input) => [keyOfObject(input.created), input]));
  const policies = policiesAmong([...inputs.values()], behaviours);
  const isPolicy = new Set(policies);
  const subjects = [...inputs.values()].filter((input) => !isPolicy.has(input));
  // No API server would store a policy under another apiVersion, so such a policy has no effect.
  const served = policies.filter(({ object }) => apiVersionFaults(object).length === 0);
  const view = new StaticView(
    [...served, ...subjects].map(({ created }) => created),
    behaviours,
    settings,
  );

  const assumed = assumeNamespaces(subjects, view);
  const warnings = view.policies.all.some(readsNamespaces)
    ? assumed.map((name) => `Namespace/${name} is not in the files, so it is taken to have no labels`)
    : [];
  if (subjects.length === 0) warnings.push('the files hold only policies; add objects with -f, or use --cluster');
  return { view, manifests, inputs, policies, subjects, resources, assumedNamespaces: new Set(assumed), warnings };
}

export function nameIn({ object }: Manifest): string {
  return titleOf({ before: object, after: object });
}

/**
 * A chart seldom includes its Namespace, and a policy that reads the Namespace cannot be decided without it. This adds
 * the missing ones to the view, and returns their names.
 */
function assumeNamespaces(inputs: readonly Input[], view: StaticView): string[] {
  const names = new Set(inputs.flatMap(({ object }) => object.metadata.namespace ?? []));
  const missing = [...names].filter((name) => view.get({ kind: 'Namespace', name }).state === 'absent');
  for (const name of missing) view.put(asCreated({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
  return missing;
}

const NAMESPACE_FIELDS = [
  'match.namespaceSelector',
  'match.exclude.namespaceSelector',
  'labelsFromNamespace',
  'labelsFrom',
];

export function readsNamespaces({ object }: StoredPolicy): boolean {
  return NAMESPACE_FIELDS.some((field) => valueAt(object.spec, field.split('.')));
}

/** Admits the inputs that are new, and reconciles all of them. The effects still hold placeholders. */
export async function simulate(
  inputs: readonly Input[],
  view: StaticView,
  withReplicaSets = false,
): Promise<Map<ObjectKey, Effect>> {
  const objects = inputs.map(({ created }) => created);
  const simulation = new Simulation(view, objects);
  for (const { object, created } of inputs) if (object.metadata.uid === undefined) simulation.admit(created);

  const children = new SimulatedChildren(view, withReplicaSets);
  const childEffects = new Map<ObjectKey, Effect[]>();
  await simulation.settle(() => {
    children.clear();
    for (const [key, { after }] of simulation.effects) childEffects.set(key, after ? children.createFor(after) : []);
  });
  return new Map([...simulation.effects].map(([key, effect]) => [key, { ...effect, children: childEffects.get(key) }]));
}
