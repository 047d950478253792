/**
 * The findings for what a check could not judge. Each is an error, because exit code 0 would claim that it had passed.
 */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isPolicy, type Policy, type Reach } from '../../engine/contract/policy.js';
import { mismatchOf } from '../../engine/policies/match.js';
import { behaviourOf } from '../../engine/policies/registry.js';
import { withDescendants } from '../../model/children.js';
import { claimsOf } from '../../model/claims.js';
import { keyOfObject } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { addTo } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import { requirementsOf, selects, type Requirement } from '../../model/selector.js';
import { shellWord } from '../../model/shell.js';
import { NAME_LABEL } from '../simulate/placeholders.js';
import { readsNamespaces, type Input, type World } from '../simulate/world.js';
import { NOT_JUDGED, type Finding } from './finding.js';

const ONE_INPUT_EACH = 'give each overlay whole in one -k or -f, or check each by itself';

function notJudged(object: string, message: string, by = 'chaperone'): Finding {
  return { object, by, severity: 'error', reason: NOT_JUDGED, message };
}

/** The `object` of the finding that there is no policy. */
export const ALL_POLICIES = 'policies';

export function noPolicies(why: string): Finding {
  return notJudged(ALL_POLICIES, `${why}, so nothing was judged`);
}

export function skippedFolder(folder: string): Finding {
  const remedy = `pass -f ${shellWord(folder)}, or -R, which follows no links to folders`;
  return notJudged(folder, `this subfolder holds manifests that were not read; ${remedy}`);
}

/**
 * For a finding that arises only with one of several manifests of `other`, when it is not clear which of them belongs
 * to the same overlay as the finding's object.
 */
export function unpaired(finding: Finding, other: Input): Finding {
  const doubt = `it fails with the ${keyOfObject(other.created)} at ${other.source}, which may be of another overlay`;
  return { ...finding, reason: NOT_JUDGED, message: `${doubt}; ${ONE_INPUT_EACH}` };
}

export function tooManyPairings(other: Input): Finding {
  return notJudged(
    keyOfObject(other.created),
    `too many of its manifests belong to no clear overlay; ${ONE_INPUT_EACH}`,
  );
}

/** Findings for the objects and policies that name no namespace, if the result depends on which one they end up in. */
export function unplaced({ view, inputs, subjects }: World): Finding[] {
  if (![...inputs.values()].some(({ isUnplaced }) => isUnplaced)) return [];
  const families = subjects
    .filter(({ created }) => created.metadata.namespace !== undefined)
    .map((input) => ({ input, family: familyOf(input.created) }));
  const findings = new Map<Input, Finding>();
  const report = (input: Input, policy: Policy, why: string): void => {
    const message = `it names no namespace, and ${why}; pass -n, or set metadata.namespace`;
    const object = isPolicy(input.object) ? policy.id : keyOfObject(input.created);
    if (!findings.has(input)) findings.set(input, { ...notJudged(object, message, policy.id), source: input.source });
  };

  for (const policy of view.policies.all.filter((each) => each.valid)) {
    const concerned = families.filter(({ family }) => concerns(policy, family, view)).map(({ input }) => input);
    const own = inputs.get(keyOfObject(policy.object));
    if (own?.isUnplaced) {
      // The policy will be applied to the same namespace as the objects that name none. Only the others are in doubt.
      if (concerned.some(({ isUnplaced }) => !isUnplaced)) report(own, policy, 'that decides which objects it judges');
    } else if (tellsNamespacesApart(policy) || mayMeetPlaced(policy, concerned, view)) {
      for (const input of concerned)
        if (input.isUnplaced) report(input, policy, 'that decides what the policy makes of it');
    }
  }
  return [...findings.values()];
}

/**
 * A Namespace that is not in the files is taken to have no labels, so a policy that selects namespaces by a label
 * passes over its objects. This gives one finding for each such Namespace.
 */
export function passedOver({ view, subjects, assumedNamespaces }: World): Finding[] {
  const policies = view.policies.all.filter((each) => each.valid).filter(readsNamespaces);
  if (policies.length === 0) return [];
  const byNamespace = new Map<string, Input[]>();
  for (const input of subjects) {
    const { namespace = '' } = input.created.metadata;
    // An object that names no namespace has a finding of its own.
    if (assumedNamespaces.has(namespace) && !view.settings.excludedNamespaces.has(namespace) && !input.isUnplaced)
      addTo(byNamespace, namespace, input);
  }
  return [...byNamespace].flatMap(([name, inputs]) => {
    for (const { id, reach } of policies) {
      if (!mayMatchWithLabels(reach, name)) continue;
      const exclude = { ...reach.exclude, namespaceSelector: undefined };
      const anyLabels = { ...reach, namespaceSelector: undefined, exclude };
      const first = inputs.find(({ created }) => familyOf(created).some((each) => !mismatchOf(anyLabels, each, view)));
      if (first === undefined) continue;
      const doubt = `it is not in the files, and its labels decide whether the policy judges ${keyOfObject(first.created)}`;
      const message = `${doubt}; add its manifest, or pass --cluster if the cluster has it`;
      return { ...notJudged(`Namespace/${name}`, message, id), source: first.source };
    }
    return [];
  });
}

/**
 * Whether a policy that skips a Namespace with no labels might match it with its real ones. It cannot if it skips the
 * Namespace by `kubernetes.io/metadata.name`, the one label that is known.
 */
function mayMatchWithLabels({ namespaceSelector = {}, exclude }: Reach, name: string): boolean {
  const known = { [NAME_LABEL]: name };
  const isMet = (requirement: Requirement): boolean => selects({ matchExpressions: [requirement] }, known);
  const isByName = ({ key }: Requirement): boolean => key === NAME_LABEL;
  const unmet = requirementsOf(namespaceSelector).filter((each) => !isMet(each));
  const excluding = requirementsOf(exclude?.namespaceSelector ?? {});
  const isExcluded = excluding.length > 0 && excluding.every(isMet);
  if (unmet.some(isByName) || (isExcluded && excluding.every(isByName))) return false;
  return unmet.length > 0 || isExcluded;
}

function familyOf(object: KubeObject): KubeObject[] {
  return [...withDescendants(object), ...claimsOf(object).map(({ claim }) => claim)];
}

/** Whether the policy would apply to the object, its pods or its claims, if namespaces were ignored. */
function concerns(policy: Policy, family: readonly KubeObject[], view: ClusterView): boolean {
  const { kinds, names, selector, exclude } = policy.reach;
  const anywhere = { kinds, names, selector, exclude: { names: exclude?.names, selector: exclude?.selector } };
  return family.some((each) => isCompanionKind(policy, each, view) || mismatchOf(anywhere, each, view) === undefined);
}

function tellsNamespacesApart(policy: Policy): boolean {
  const { namespaces = ['*'], exclude } = policy.reach;
  return !namespaces.includes('*') || (exclude?.namespaces ?? []).length > 0 || readsNamespaces(policy);
}

/**
 * A workload is judged with the PDBs of its namespace. This tests whether a workload names a namespace and a PDB does
 * not, or the reverse, so that it is unknown whether they end up together.
 */
function mayMeetPlaced(policy: Policy, concerned: readonly Input[], view: ClusterView): boolean {
  const has = (isCompanion: boolean, isUnplaced: boolean): boolean =>
    concerned.some(
      (input) => input.isUnplaced === isUnplaced && isCompanionKind(policy, input.created, view) === isCompanion,
    );
  return (has(true, true) && has(false, false)) || (has(true, false) && has(false, true));
}

function isCompanionKind(policy: Policy, object: KubeObject, view: ClusterView): boolean {
  const { companions = [] } = behaviourOf(view.policies.behaviours, policy.kind.kind) ?? {};
  return companions.some(({ kind }) => kind === kindOf(object));
}
