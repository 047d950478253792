/**
 * Overlays, such as Kustomize's for each cluster, give several manifests of one object. A `World` keeps only the last
 * of them, as `kubectl apply` would, so each overlay is judged in a `World` of its own.
 */
import { isPolicy } from '../../engine/contract/policy.js';
import { sameJson } from '../../model/json.js';
import { keyOfObject, namespaceOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { addTo } from '../../model/multimap.js';
import { worldAmong, type Input, type World } from '../simulate/world.js';
import { identityOf, type Finding } from './finding.js';
import { tooManyPairings, unpaired } from './not-judged.js';
import { overlaysOf, rivalsFor, versionsAmong, type Overlay, type Versions } from './pairing.js';

/** Each doubtful pairing costs a simulation, and their number grows with the square of the overlays. */
const MAX_TRIALS = 200;

type Judge = (world: World) => Promise<Finding[]>;

export async function overlayFindings(world: World, judge: Judge): Promise<Finding[]> {
  const objects = versionsAmong(world.manifests);
  const judgeWith = judgeOfChoices(world, judge);
  const overlays = [...overlaysOf(objects)];
  const results = [await judge(world)];
  for (const { chosen } of overlays) results.push(await judgeWith(chosen));
  const findings = results.flat();

  const idOf = (finding: Finding): string => identityOf(finding) + finding.source;
  const known = new Set(findings.map(idOf));
  const deciding = objects.filter(({ all }) => all.some((input) => decidesForOthers(input, world)));
  let trials = 0;
  for (const overlay of overlays) {
    for (const [rival, inputs] of doubtsIn(overlay, deciding)) {
      if (++trials > MAX_TRIALS) return [...findings, tooManyPairings(rival)];
      const keys = new Set<string>([rival, ...inputs].map(({ created }) => keyOfObject(created)));
      for (const finding of await judgeWith([...overlay.chosen, rival])) {
        if (finding.severity !== 'error' || !keys.has(finding.object) || known.has(idOf(finding))) continue;
        known.add(idOf(finding));
        findings.push(unpaired(finding, rival));
      }
    }
  }
  return findings;
}

/**
 * Returns a function that judges the world with the chosen manifests in place of their objects' last ones. It returns
 * no findings for a choice that has been judged already.
 */
function judgeOfChoices(world: World, judge: Judge): (chosen: readonly Input[]) => Promise<Finding[]> {
  const byScope = new Map<string | undefined, Input[]>();
  for (const input of world.inputs.values()) addTo(byScope, scopeOf(input), input);
  const serials = new Map(world.manifests.map((input, index) => [input, index]));
  const judged = new Set<string>();
  return async (chosen) => {
    const changed = [...new Map(chosen.map((input) => [keyOfObject(input.created), input]))]
      .filter(([key, { object }]) => !sameJson(object, world.inputs.get(key)?.object))
      .map(([, input]) => input);
    const id = changed.map((input) => serials.get(input)).join();
    if (changed.length === 0 || judged.has(id)) return [];
    judged.add(id);
    const scopes = new Set(changed.map(scopeOf));
    const affected = scopes.has(undefined) ? [...byScope.keys()] : [undefined, ...scopes];
    const others = affected.flatMap((scope) => byScope.get(scope) ?? []);
    const { policies, settings } = world.view;
    return judge(worldAmong([...others, ...changed], policies.behaviours, settings, world.resources));
  };
}

/** The one namespace that a manifest affects, or undefined if it may affect all. */
function scopeOf({ created }: Input): string | undefined {
  return kindOf(created) === 'Namespace' ? created.metadata.name : namespaceOf(created);
}

/** Whether the manifest affects other objects' results, as Namespaces, policies and PDBs do. */
function decidesForOthers({ created }: Input, { view }: World): boolean {
  const companions = view.policies.behaviours.flatMap((behaviour) => behaviour.companions ?? []);
  return isPolicy(created) || ['Namespace', ...companions.map(({ kind }) => kind)].includes(kindOf(created));
}

/**
 * The Namespace, policy and PDB manifests that may or may not belong to the overlay, each with the members in doubt.
 */
function doubtsIn({ members }: Overlay, deciding: readonly Versions[]): Map<Input, Input[]> {
  const doubts = new Map<Input, Input[]>();
  for (const other of deciding) {
    const scope = other.all[0] && scopeOf(other.all[0]);
    for (const { input, versions } of members) {
      if (scope !== undefined && scope !== scopeOf(input)) continue;
      for (const rival of rivalsFor(input, versions, other)) addTo(doubts, rival, input);
    }
  }
  return doubts;
}
