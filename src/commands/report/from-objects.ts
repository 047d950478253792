/** A report on objects from files or from a program: manifests, kubectl's output, or what `readCluster` gives. */
import { skippedFolder } from '../../analysis/check/not-judged.js';
import { reportOn, type Survey } from '../../analysis/report/coverage.js';
import { manifestGaps, missingControllers, missingNamespaces, missingObjects } from '../../analysis/report/gaps.js';
import type { CoverageReport } from '../../analysis/report/report.js';
import { POLICY_KINDS, requiredKinds } from '../../analysis/report/requirements.js';
import { StoredView } from '../../analysis/report/stored-view.js';
import {
  readsNamespaces,
  simulate,
  worldOf,
  type Input,
  type World,
  type WorldOptions,
} from '../../analysis/simulate/world.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { isPolicy } from '../../engine/contract/policy.js';
import { nextTurn } from '../../event-loop/turns.js';
import type { Manifest } from '../../files/manifests.js';
import { InputError } from '../../model/errors.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { withMetadata, type KubeObject } from '../../model/objects.js';
import type { StaticView } from '../../views/static-view.js';
import { Interner } from '../../kube/interner.js';
import { installationOf } from '../drain-check/inputs.js';
import { sharingParts } from '../drain-check/read.js';
import { isRecord, readingIn } from '../drain-check/saved.js';
import { reportFieldsIn } from './record.js';
import { unreadGaps } from './unread.js';

const isStored = ({ object }: Pick<Manifest, 'object'>): boolean => object.metadata.uid !== undefined;

/** `skippedFolders` hold manifests that were not read. */
export async function reportOnManifests(
  manifests: Iterable<Manifest> | AsyncIterable<Manifest>,
  options: WorldOptions,
  skippedFolders: readonly string[],
): Promise<CoverageReport> {
  const [others, read, interner] = [[] as Manifest[], new Map<ObjectKey, KubeObject>(), new Interner()];
  let record: Manifest | undefined;
  for await (const manifest of manifests) {
    const { object } = manifest;
    if (isRecord(object)) {
      if (record) throw new InputError(`${manifest.source}: this is a second saved cluster; give only one`);
      record = manifest;
    } else if (record && isStored(manifest)) read.set(keyOfObject(object), sharingParts(object, interner));
    else others.push(manifest);
  }
  const survey = await (record ? ofCluster(record, read, others, options) : ofFiles(others, options));
  const skipped = skippedFolders.map(skippedFolder).map(({ object, message }) => `${object}: ${message}`);
  return reportOn({ ...survey, gaps: [...skipped, ...survey.gaps] }, () => nextTurn('loop'));
}

async function ofFiles(manifests: readonly Manifest[], options: WorldOptions): Promise<Survey> {
  const world = withStoredUids(worldOf(manifests, BEHAVIOURS, options));
  const { view, subjects, inputs } = world;
  const { namespace, resource: resources } = options;
  const isRead = view.policies.all.some(
    (policy) => POLICY_KINDS.some(({ kind }) => kind === policy.object.kind) && readsNamespaces(policy),
  );
  const lacking = subjects
    .flatMap(({ created }) => created.metadata.namespace ?? [])
    .filter((name) => name === (namespace ?? name) && !view.settings.excludedNamespaces.has(name))
    .filter((name) => !inputs.has(`Namespace/${name}`));
  const gaps = [
    ...missingObjects(world, namespace),
    ...manifestGaps(world),
    ...(requiredKinds(view.policies).includes('Pod') ? missingControllers(world, namespace) : []),
    ...(isRead ? missingNamespaces(lacking) : []),
  ];
  const stored = subjects.filter(isStored).map(({ created }) => created);
  return { view, cluster: 'files', namespace, stored, unstored: await admitted(subjects, view), gaps, resources };
}

/** `tried` are the manifests that a program has added. Each replaces the stored object of the same name, if any. */
async function ofCluster(
  record: Manifest,
  read: Map<ObjectKey, KubeObject>,
  tried: readonly Manifest[],
  options: WorldOptions,
): Promise<Survey> {
  const [{ cluster, extent }, reading] = [reportFieldsIn(record), readingIn(record)];
  const world = worldOf(tried, BEHAVIOURS, options);
  const subjects = world.subjects.map((input) => inPlaceOf(input, read.get(keyOfObject(input.created))));
  for (const key of world.inputs.keys()) read.delete(key);
  const added = [...world.view.policies.all.map(({ object }) => object), ...subjects.map(({ created }) => created)];
  const view = new StoredView(
    [...read.values(), ...added],
    BEHAVIOURS,
    installationOf(reading, options).settings,
    extent,
  );
  view.now = Date.parse(reading.time);
  const { namespace } = options;
  // Kinds that were not listed in full are left out, since only the few objects that a drain needs were read.
  const stored = [...read.values(), ...subjects.filter(isStored).map(({ created }) => created)].filter(
    (object) => !isPolicy(object) && extent.listed.includes(kindOf(object)),
  );
  const gaps = [...unreadGaps(extent, view, namespace), ...manifestGaps(world)];
  if (namespace !== undefined && view.get({ kind: 'Namespace', name: namespace }).state === 'absent')
    throw new InputError(`the namespace ${namespace} does not exist`);
  const isCopy = (policy: KubeObject): boolean => added.includes(policy);
  return { view, cluster, namespace, stored, unstored: await admitted(subjects, view), gaps, isCopy };
}

/** The same world, where each manifest that replaces a stored object has that object's UID. */
function withStoredUids(world: World): World {
  const stored = new Map(world.manifests.filter(isStored).map(({ created }) => [keyOfObject(created), created]));
  const subjects = world.subjects.map((input) => {
    const applied = inPlaceOf(input, stored.get(keyOfObject(input.created)));
    if (applied !== input) world.view.put(applied.created);
    return applied;
  });
  return { ...world, subjects };
}

/**
 * Applying a manifest keeps the stored object's UID. With another, the workload's pods would seem to have no
 * controller.
 */
function inPlaceOf(input: Input, stored: KubeObject | undefined): Input {
  if (stored === undefined || isStored(input)) return input;
  return { ...input, created: withMetadata(input.created, 'uid', stored.metadata.uid) };
}

/** The manifests that no cluster has stored yet, after Chaperone's edits, as `check` judges them. */
async function admitted(inputs: readonly Input[], view: StaticView): Promise<KubeObject[]> {
  const effects = await simulate(
    inputs.filter((input) => !isStored(input)),
    view,
  );
  return [...effects.values()].flatMap(({ before, after }) => (before && after) ?? []);
}
