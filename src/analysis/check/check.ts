/** One list of what is wrong under the policies, for manifests or for a cluster's objects. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { policiesAmong } from '../../engine/policies/api-version.js';
import { pluralOf, resourceName, splitKind, type KindId, type KindInfo } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { SimulatedChildren } from '../simulate/children.js';
import { Simulation, type MutableView } from '../simulate/simulation.js';
import { simulate, type World } from '../simulate/world.js';
import { inOrder, type CheckReport, type Finding } from './finding.js';
import { judgedInFiles, reportedKey } from './judged.js';
import { noPolicies, passedOver, skippedFolder, unplaced } from './not-judged.js';
import { objectFindings } from './objects.js';
import { overlayFindings } from './overlays.js';
import { INVALID_POLICY, policyFindings } from './policies.js';
import { Tally } from './tally.js';

/** `skippedFolders` hold manifests that were not read into the world. A `cluster` adds the kinds that it serves. */
export async function checkWorld(
  world: World,
  skippedFolders: readonly string[],
  cluster?: ClusterView,
): Promise<CheckReport> {
  const { view, manifests, warnings } = world;
  const installed = withResources(view, world.resources, cluster);
  const policies = policiesAmong(manifests, view.policies.behaviours);
  const hasNone = policies.length === 0;
  const tally = new Tally();
  const judge = async (overlay: World): Promise<Finding[]> => {
    const found = await subjectFindings(overlay);
    tally.add(found, overlay);
    return found;
  };
  const findings = [
    skippedFolders.map(skippedFolder),
    hasNone ? [noPolicies(`${cluster ? 'the cluster and the input hold' : 'the input holds'} no policies`)] : [],
    (await overlayFindings(world, judge)).flatMap((finding) => asReported(finding, world)),
    policies.flatMap(({ object, locate, isStored }) =>
      // The files are not to blame for a stored policy's faults. An invalid one is still listed, as it checks nothing.
      isStored
        ? policyFindings(object, installed).filter(({ reason }) => reason === INVALID_POLICY)
        : policyFindings(object, installed, locate),
    ),
  ];
  const files = manifests.filter(({ isStored }) => !isStored);
  return {
    findings: inOrder(findings.flat()),
    counts: tally.counts(files),
    warnings,
    judged: judgedInFiles(world, files),
    objects: files.length - policies.filter(({ isStored }) => !isStored).length,
    policies: policies.length,
  };
}

function asReported(finding: Finding, { inputs }: World): Finding[] {
  const input = inputs.get(finding.object);
  if (input === undefined) return [finding];
  return input.isStored ? [] : [{ ...finding, object: reportedKey(input) }];
}

/** An object that would be refused is planned all the same, so that one run lists all that is wrong with it. */
async function subjectFindings(world: World): Promise<Finding[]> {
  const { view, subjects, inputs } = world;
  return [
    ...unplaced(world),
    ...passedOver(world),
    ...(await objectFindings(await simulate(subjects, view, true), view, inputs)),
  ];
}

/** A kind that `--resource` names is taken to be installed, although the files hold no CRD or object of it. */
function withResources(view: ClusterView, resources: readonly string[], cluster: ClusterView | undefined): ClusterView {
  const kind = (id: KindId): KindInfo | undefined => {
    const split = splitKind(id);
    const guess = { ...split, version: '', plural: pluralOf(split.kind), namespaced: true, managed: true };
    return view.kind(id) ?? cluster?.kind(id) ?? (resources.includes(resourceName(guess)) ? guess : undefined);
  };
  return Object.assign(Object.create(view) as ClusterView, { kind });
}

/** Judges stored objects as they will be once the reconciler has caught up. */
export async function checkStored(objects: readonly KubeObject[], view: MutableView): Promise<Finding[]> {
  const simulation = new Simulation(view, objects);
  await simulation.settle();
  const { effects } = simulation;
  const children = new SimulatedChildren(view, true);
  for (const [key, effect] of effects) {
    const { after } = effect;
    if (after === undefined || view.settings.excludedNamespaces.has(after.metadata.namespace ?? '')) continue;
    // The view has the live pods already, so the stand-in is removed at once, or budgets would count it as one more.
    const standIns = (): ReturnType<SimulatedChildren['createFor']> => {
      const created = children.createFor(after);
      children.clear();
      return created;
    };
    effects.set(key, { ...effect, children: await (view.run?.(standIns) ?? standIns()) });
  }
  return objectFindings(effects, view);
}
