/** Previews the files as if they were all that a cluster holds. */
import { SimulatedChildren } from '../../analysis/simulate/children.js';
import { asCreated, withoutPlaceholders } from '../../analysis/simulate/placeholders.js';
import { differs, titleOf, type Effect, type Report } from '../../analysis/simulate/report.js';
import { CREATE, Simulation } from '../../analysis/simulate/simulation.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { isPolicy } from '../../engine/contract/policy.js';
import { reviewWrite } from '../../engine/planning/review.js';
import { howToManage } from '../../engine/policies/kind-checks.js';
import { companionOf } from '../../engine/policies/registry.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import type { Manifest } from '../../files/manifests.js';
import { checkPolicies, placeManifests } from '../../files/world.js';
import { formatFault } from '../../model/faults.js';
import { valueAt } from '../../model/json.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import { DEFAULT_KINDS, kindOf, resourceName } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { settingsFrom } from '../../model/settings.js';
import { StaticView } from '../../views/static-view.js';
import type { PreviewOptions } from './flags.js';

interface Input extends Manifest {
  readonly created: KubeObject;
}

export async function previewFiles(read: readonly Manifest[], options: PreviewOptions): Promise<Report> {
  const warnings: string[] = [];
  const manifests = placeManifests(read, options.namespace ?? 'default', BEHAVIOURS);
  const inputs = lastOfEach(manifests, warnings);
  const settings = settingsFrom({ ...options, namespace: options.chaperoneNamespace });
  const stored = [...inputs.values()].map(({ created }) => created);
  const view = new StaticView(stored, BEHAVIOURS, settings);
  warnings.push(...checkPolicies(manifests, view));

  const objects = [...inputs.values()].filter(({ object }) => !isPolicy(object));
  if (view.policies.all.length === 0) warnings.push('the files hold no policies');
  if (objects.length === 0) warnings.push('the files hold only policies; add objects with -f, or use --cluster');
  warnings.push(...assumeNamespaces(objects, view));

  const refusals: string[][] = [];
  const admitted = objects.filter((input) => {
    const faults = input.object.metadata.uid === undefined ? review(input, view, warnings) : [];
    if (faults.length === 0) return true;
    refusals.push(faults);
    view.remove(input.created);
    return false;
  });
  const effects = [...(await simulate(admitted, view))].map(([key, effect]): Effect => {
    const [before, after] = [effect.before, effect.after].map(
      (object) => object && withoutPlaceholders(object, inputs.get(key)?.object),
    );
    return { ...effect, before, after };
  });
  const happened = effects.filter(({ before, after }) => before ?? after);
  warnings.push(...optInWarnings(happened, view, options.resource));
  return { effects: happened, refusals, warnings, examined: objects.length };
}

/** `kubectl apply` leaves the last of several manifests of one object. */
function lastOfEach(manifests: readonly Manifest[], warnings: string[]): Map<ObjectKey, Input> {
  const inputs = new Map<ObjectKey, Input>();
  for (const [index, manifest] of manifests.entries()) {
    const created = asCreated(manifest.object, index);
    const earlier = inputs.get(keyOfObject(created));
    if (earlier) warnings.push(`${manifest.source}: ${nameIn(manifest)} replaces the one at ${earlier.source}`);
    inputs.set(keyOfObject(created), { ...manifest, created });
  }
  return inputs;
}

function nameIn({ object }: Manifest): string {
  return titleOf({ before: object, after: object });
}

/**
 * A chart seldom includes its Namespace, and a policy that reads the Namespace cannot be decided without it. This adds
 * the missing ones to the view. It returns a warning for each, or none if no policy reads namespaces.
 */
function assumeNamespaces(inputs: readonly Input[], view: StaticView): string[] {
  const names = new Set(inputs.flatMap(({ object }) => object.metadata.namespace ?? []));
  const missing = [...names].filter((name) => view.get({ kind: 'Namespace', name }).state === 'absent');
  for (const name of missing) view.put(asCreated({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
  const matters = view.policies.all.some(
    ({ object }) =>
      valueAt(object, ['spec', 'match', 'namespaceSelector']) ?? valueAt(object, ['spec', 'labelsFromNamespace']),
  );
  return matters
    ? missing.map((name) => `Namespace/${name} is not in the files, so it is taken to have no labels`)
    : [];
}

function review(input: Input, view: StaticView, warnings: string[]): string[] {
  const result = reviewWrite(planWrite(input.created, CREATE, view).object, CREATE, view);
  warnings.push(...result.warnings.map((warning) => `${input.source}: ${nameIn(input)}: ${warning}`));
  return result.faults.map((fault) => `${input.locate(fault.path)}: ${nameIn(input)}: ${formatFault(fault)}`);
}

async function simulate(inputs: readonly Input[], view: StaticView): Promise<Map<ObjectKey, Effect>> {
  const objects = inputs.map(({ created }) => created);
  const simulation = new Simulation(view, objects);
  for (const { object, created } of inputs) if (object.metadata.uid === undefined) simulation.admit(created);

  const children = new SimulatedChildren(view);
  const childEffects = new Map<ObjectKey, Effect[]>();
  await simulation.settle(() => {
    children.clear();
    for (const [key, { after }] of simulation.effects) childEffects.set(key, after ? children.createFor(after) : []);
  });
  return new Map([...simulation.effects].map(([key, effect]) => [key, { ...effect, children: childEffects.get(key) }]));
}

/**
 * The files cannot tell which kinds an installation manages, so every kind is planned. Returns a warning for each
 * edited kind that is neither managed by default nor named with `--resource`.
 */
function optInWarnings(effects: readonly Effect[], view: StaticView, managed: readonly string[]): string[] {
  const edited = effects
    .filter(differs)
    .flatMap(({ after }) => (after && !companionOf(BEHAVIOURS, after) ? kindOf(after) : []));
  return [...new Set(edited)].flatMap((kind) => {
    const info = view.kind(kind);
    if (DEFAULT_KINDS.includes(kind) || (info && managed.includes(resourceName(info)))) return [];
    return [`Chaperone edits ${kind} only if it is given that kind; ${howToManage(kind, info)}`];
  });
}
