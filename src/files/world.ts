import type { Behaviour, ClusterView } from '../engine/contract/behaviour.js';
import { policyIdOf } from '../engine/contract/policy.js';
import { reviewPolicy } from '../engine/planning/review.js';
import { apiVersionFaults, policiesAmong } from '../engine/policies/api-version.js';
import { compilePolicy } from '../engine/policies/compile.js';
import { limitFaults } from '../engine/policies/limits.js';
import { formatFault, MAX_FAULTS } from '../model/faults.js';
import type { KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { placeManifests, StaticView } from '../views/static-view.js';
import { refuseFaults } from './faults.js';
import { readManifests, type Manifest } from './manifests.js';

/** The cluster that the files describe. A policy that the webhook would refuse is refused here, by file and line. */
export async function loadWorld(
  paths: readonly string[],
  behaviours: readonly Behaviour[],
  settings: Settings,
): Promise<{ view: StaticView; warnings: string[] }> {
  const manifests = placeManifests(await readManifests(paths), 'default', behaviours);
  const view = new StaticView(manifests.map(objectOf), behaviours, settings);
  // The files are the cluster here, so their policies count as stored.
  return { view, warnings: checkPolicies(manifests, view, manifests.map(objectOf)) };
}

const objectOf = ({ object }: Manifest): KubeObject => object;

/** Runs the webhook's checks on the policies among the manifests. Faults are thrown, and warnings returned. */
export function checkPolicies(
  manifests: readonly Manifest[],
  view: ClusterView,
  stored: readonly KubeObject[] = [],
): string[] {
  const faults: string[] = [];
  const warnings: string[] = [];
  const { behaviours } = view.policies;
  const storedById = new Map(stored.map((policy) => [policyIdOf(policy), policy]));
  for (const { object, source, locate } of policiesAmong(manifests, behaviours)) {
    const id = policyIdOf(object);
    const excess = limitFaults(object, storedById.get(id));
    const review =
      excess.length > 0
        ? { faults: excess, warnings: [] }
        : reviewPolicy(compilePolicy(object, behaviours, view.settings), view);
    for (const fault of [...apiVersionFaults(object), ...review.faults])
      faults.push(`${locate(fault.path)}: ${id}: ${formatFault(fault)}`);
    for (const warning of review.warnings) warnings.push(`${source}: ${id}: ${warning}`);
    if (faults.length >= MAX_FAULTS) break;
  }
  refuseFaults(faults);
  return warnings;
}
