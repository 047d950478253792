import type { KubeObject, StringMap } from '../../model/objects.js';
import { conditionsOf, namesOf, patternConditions, SelectorIndex, type LabelsOf } from '../../model/selector-index.js';
import { ownLabelsOf } from '../../model/store.js';
import { byPrecedence, type Policy } from '../contract/policy.js';

interface Placed {
  readonly object: KubeObject;
  readonly names: StringMap;
  readonly namespaceLabels: () => StringMap | undefined;
}

const NAMES: LabelsOf<Placed> = ({ names }) => names;
const LABELS: LabelsOf<Placed> = ({ object }) => ownLabelsOf(object);
const NAMESPACE_LABELS: LabelsOf<Placed> = ({ namespaceLabels }) => namespaceLabels();

/** The policies on one kind. The cost of a look-up follows the number that could match, not the number that exist. */
export class PolicyIndex {
  private readonly index = new SelectorIndex<Placed, Policy>();

  constructor(policies: readonly Policy[]) {
    for (const policy of policies) {
      const { namespaces, names, selector, namespaceSelector } = policy.reach;
      this.index.add(policy, [
        ...patternConditions('namespace', namespaces, NAMES),
        ...patternConditions('name', names, NAMES),
        ...conditionsOf(selector, LABELS),
        ...conditionsOf(namespaceSelector, NAMESPACE_LABELS),
      ]);
    }
  }

  /** In order of precedence. `namespaceLabels` gives undefined when they are not known. */
  candidates(object: KubeObject, namespaceLabels: () => StringMap | undefined): Policy[] {
    return [...this.index.candidates({ object, names: namesOf(object), namespaceLabels })].sort(byPrecedence);
  }
}
