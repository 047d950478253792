/** The scheduler's InterPodAffinity filter. Each term counts its pods by topology domain, so a test scans no pods. */
import { own } from '../../model/json.js';
import { addCount, memoized } from '../../model/multimap.js';
import type { StringMap } from '../../model/objects.js';
import { selects } from '../../model/selector.js';
import { PodSelectors } from '../../model/selector-index.js';
import type { AffinityTerm, Constraints } from '../constraints.js';
import type { Node, Pod } from '../members.js';
import type { PodFacts, PodTraits } from '../pod.js';
import type { Filter, NodeTest } from './filter.js';

type Labelled = Pick<PodFacts, 'namespace' | 'traits'>;

interface Counts {
  readonly topologyKey: string;
  /**
   * A pod counts if it matches all of these. Required affinity counts only the pods that match every one of its terms.
   */
  readonly terms: readonly AffinityTerm[];
  /** The namespace of the pods that declare the terms. */
  readonly namespace: string;
  /** Counts by topology domain: the pods that match the terms, and the pods that declare them as anti-affinity. */
  readonly matching: Map<string, number>;
  readonly repelling: Map<string, number>;
}

interface Involvement {
  readonly affinity: readonly Counts[];
  readonly antiAffinity: readonly Counts[];
  readonly matches: readonly Counts[];
}

export class PodAffinity implements Filter {
  private readonly counts = new Map<string, Counts>();
  private readonly index: PodSelectors<Counts>;
  private readonly involvements = new Map<PodTraits, Involvement>();

  /** The terms are indexed once, here, so `pods` must include every term that a pod added later will have. */
  constructor(
    pods: readonly Labelled[],
    private readonly labelsOfNamespace: (name: string) => StringMap | undefined,
  ) {
    for (const { namespace, traits } of pods) this.termsOf(namespace, traits.constraints);
    const entries = [...this.counts.values()].flatMap((item) => {
      const { selector, namespaces, namespaceSelector } = item.terms[0] ?? {};
      const namespace = namespaces?.length || namespaceSelector ? undefined : item.namespace;
      return selector ? [{ item, namespace, selector }] : [];
    });
    this.index = new PodSelectors(entries);
  }

  testFor(pod: Pod): NodeTest | undefined {
    const { affinity, antiAffinity, matches } = this.involvementOf(pod);
    const repelledBy = matches.filter(({ repelling }) => repelling.size > 0);
    if (affinity.length + antiAffinity.length + repelledBy.length === 0) return undefined;
    // If no pod matches the affinity yet but this pod itself does, the scheduler lets it start in any domain.
    const isFirst = affinity.every((each) => each.matching.size === 0 && matches.includes(each));
    return ({ labels }) => {
      const has = (counts: Map<string, number>, key: string): boolean => counts.has(own(labels, key) ?? NO_DOMAIN);
      const isMet = ({ topologyKey, matching }: Counts): boolean =>
        isFirst ? own(labels, topologyKey) !== undefined : has(matching, topologyKey);
      if (!affinity.every(isMet)) return 'not matching its pod affinity';
      if (antiAffinity.some(({ topologyKey, matching }) => has(matching, topologyKey)))
        return 'ruled out by its pod anti-affinity';
      const isRepelled = repelledBy.some(({ topologyKey, repelling }) => has(repelling, topologyKey));
      return isRepelled ? "ruled out by another pod's anti-affinity" : undefined;
    };
  }

  mayYield(pod: Pod, _node: Node, victims: readonly Pod[]): boolean {
    const { antiAffinity, matches } = this.involvementOf(pod);
    return victims.some((victim) => {
      const other = this.involvementOf(victim);
      return (
        other.matches.some((each) => antiAffinity.includes(each)) ||
        other.antiAffinity.some((each) => matches.includes(each))
      );
    });
  }

  countPod(pod: Pod, { labels }: Node, step: number): void {
    const { antiAffinity, matches } = this.involvementOf(pod);
    const count = (counts: Map<string, number>, key: string): void => {
      const domain = own(labels, key);
      if (domain !== undefined) addCount(counts, domain, step);
    };
    for (const { matching, topologyKey } of matches) count(matching, topologyKey);
    for (const { repelling, topologyKey } of antiAffinity) count(repelling, topologyKey);
  }

  /** The topology keys of the anti-affinity that the pod has towards pods like itself. */
  selfRepellingKeys(pod: Pod): string[] {
    const { antiAffinity, matches } = this.involvementOf(pod);
    return antiAffinity.filter((each) => matches.includes(each)).map(({ topologyKey }) => topologyKey);
  }

  private involvementOf(pod: Labelled): Involvement {
    if (this.counts.size === 0) return UNINVOLVED;
    return memoized(this.involvements, pod.traits, () => ({
      ...this.termsOf(pod.namespace, pod.traits.constraints),
      matches: this.index
        .selecting(pod.namespace, pod.traits.labels)
        .filter(({ terms, namespace }) => terms.every((term) => this.matches(term, namespace, pod))),
    }));
  }

  private termsOf(namespace: string, { affinity, antiAffinity }: Constraints): Omit<Involvement, 'matches'> {
    const countsOf = (topologyKey: string, terms: readonly AffinityTerm[]): Counts =>
      memoized(this.counts, JSON.stringify([namespace, topologyKey, terms]), () => ({
        topologyKey,
        terms,
        namespace,
        matching: new Map(),
        repelling: new Map(),
      }));
    return {
      affinity: affinity.map(({ topologyKey }) => countsOf(topologyKey, affinity)),
      antiAffinity: antiAffinity.map((term) => countsOf(term.topologyKey, [term])),
    };
  }

  private matches(
    { selector, namespaces = [], namespaceSelector }: AffinityTerm,
    home: string,
    pod: Labelled,
  ): boolean {
    const isInScope = namespaceSelector
      ? selects(namespaceSelector, this.labelsOfNamespace(pod.namespace))
      : namespaces.length === 0 && pod.namespace === home;
    return (isInScope || namespaces.includes(pod.namespace)) && !!selector && selects(selector, pod.traits.labels);
  }
}

const UNINVOLVED: Involvement = { affinity: [], antiAffinity: [], matches: [] };
/** The domain of a node that lacks the topology key. It matches no real domain, since label values have no spaces. */
const NO_DOMAIN = ' ';
