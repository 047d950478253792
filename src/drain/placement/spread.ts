/**
 * The scheduler's PodTopologySpread filter. By default it counts a cordoned node as a domain, so a drained node keeps
 * the minimum at zero, and no other domain may have more than `maxSkew` pods.
 */
import { own } from '../../model/json.js';
import { smallest } from '../../model/lists.js';
import { addCount, memoized } from '../../model/multimap.js';
import { requirementsOf, selects } from '../../model/selector.js';
import { PodSelectors, type Selecting } from '../../model/selector-index.js';
import type { Constraints, HardSpread } from '../constraints.js';
import type { Node, Pod } from '../members.js';
import type { PodFacts, PodTraits } from '../pod.js';
import type { Filter, NodeTest } from './filter.js';
import { hasNodeAffinityFor } from './node-affinity.js';
import { whyClosed, whyTainted } from './taints.js';

type Labelled = Pick<PodFacts, 'namespace' | 'traits'>;

/** The nodes over which pods are spread. Many workloads share them. */
interface Domains {
  /** Undefined for a node that does not take part. */
  readonly domainOf: (node: Node) => string | undefined;
  readonly nodes: Map<string, number>;
}

interface Counts {
  readonly constraint: HardSpread;
  readonly domains: Domains;
  readonly pods: Map<string, number>;
  /** How many domains have each number of pods. This gives the minimum without a loop over all the domains. */
  readonly levels: Map<number, number>;
}

export class Spread implements Filter {
  private readonly domains = new Map<string, Domains>();
  private readonly counts = new Map<string, Counts>();
  private readonly own = new Map<PodTraits, readonly Counts[]>();
  private readonly matched = new Map<PodTraits, readonly Counts[]>();
  private readonly index: PodSelectors<Counts>;

  /**
   * The constraints are indexed once, here, so `pods` must include every constraint that a pod added later will have.
   */
  constructor(pods: readonly Labelled[]) {
    const entries = new Map<Counts, Selecting<Counts>>();
    for (const pod of pods) {
      for (const item of this.countsOf(pod)) {
        const { selector } = item.constraint;
        // The scheduler counts no pod for an empty selector.
        if (selector && requirementsOf(selector).length > 0)
          entries.set(item, { item, namespace: pod.namespace, selector });
      }
    }
    this.index = new PodSelectors([...entries.values()]);
  }

  testFor(pod: Pod): NodeTest | undefined {
    const limits = this.countsOf(pod).map(({ constraint, domains, pods, levels }) => {
      const { topologyKey, selector, maxSkew, minDomains } = constraint;
      const hasEmptyDomain = pods.size < domains.nodes.size || domains.nodes.size < minDomains;
      const fewest = hasEmptyDomain ? 0 : smallest(levels.keys());
      const self = Number(selector !== undefined && selects(selector, pod.traits.labels));
      return { topologyKey, pods, most: fewest + maxSkew - self, why: `not matching its spread over ${topologyKey}` };
    });
    if (limits.length === 0) return undefined;
    return ({ labels }) => {
      for (const { topologyKey, pods, most, why } of limits) {
        const domain = own(labels, topologyKey);
        if (domain === undefined || (pods.get(domain) ?? 0) > most) return why;
      }
      return undefined;
    };
  }

  mayYield(pod: Pod, _node: Node, victims: readonly Pod[]): boolean {
    const own = this.countsOf(pod);
    return victims.some((victim) => this.countsMatching(victim).some((each) => own.includes(each)));
  }

  countPod(pod: Pod, node: Node, step: number): void {
    if (pod.state === 'Terminating' || this.counts.size === 0) return;
    for (const { domains, pods, levels } of this.countsMatching(pod)) {
      const domain = domains.domainOf(node);
      if (domain === undefined) continue;
      const before = pods.get(domain) ?? 0;
      addCount(pods, domain, step);
      if (before > 0) addCount(levels, before, -1);
      if (before + step > 0) addCount(levels, before + step, 1);
    }
  }

  countNode(node: Node, step: number): void {
    for (const { domainOf, nodes } of this.domains.values()) {
      const domain = domainOf(node);
      if (domain !== undefined) addCount(nodes, domain, step);
    }
  }

  private countsMatching({ namespace, traits }: Labelled): readonly Counts[] {
    return memoized(this.matched, traits, () => this.index.selecting(namespace, traits.labels));
  }

  private countsOf({ namespace, traits }: Labelled): readonly Counts[] {
    const { constraints } = traits;
    if (constraints.spread.length === 0) return [];
    return memoized(this.own, traits, () =>
      constraints.spread.map((constraint) => {
        const [key, domains] = this.domainsOf(constraint, constraints);
        const make = (): Counts => ({ constraint, domains, pods: new Map(), levels: new Map() });
        return memoized(this.counts, JSON.stringify([namespace, constraint, key]), make);
      }),
    );
  }

  private domainsOf(
    { topologyKey, honorsNodeAffinity, honorsTaints }: HardSpread,
    pod: Constraints,
  ): [string, Domains] {
    const { spread, nodeSelector, nodeAffinity, tolerations } = pod;
    const keys = spread.map((each) => each.topologyKey);
    const key = JSON.stringify([
      topologyKey,
      keys,
      honorsNodeAffinity && [nodeSelector, nodeAffinity],
      honorsTaints && tolerations,
    ]);
    const takesPart = (node: Node): boolean =>
      keys.every((each) => own(node.labels, each) !== undefined) &&
      (!honorsNodeAffinity || hasNodeAffinityFor(pod, node)) &&
      !(honorsTaints && (whyClosed(node, tolerations) ?? whyTainted(node, tolerations)));
    const domainOf = (node: Node): string | undefined => (takesPart(node) ? own(node.labels, topologyKey) : undefined);
    return [key, memoized(this.domains, key, () => ({ domainOf, nodes: new Map() }))];
  }
}
