/** The objects that a policy lets fall short. Only the policy can say so: no label or annotation exempts an object. */
import type { ClusterView, Obstacle } from '../../engine/contract/behaviour.js';
import { controllerChain, statefulSetOf } from '../../engine/contract/lookups.js';
import { scopeOf } from '../../engine/policies/match.js';
import { isMadeByWorkload } from '../../model/children.js';
import { CLAIM_KIND } from '../../model/claims.js';
import { kindOf, parseKind, type KindId } from '../../model/kinds.js';
import { memoized } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import { unlessOmitted } from '../../model/omitted.js';
import { namesOf, patternConditions, SelectorIndex } from '../../model/selector-index.js';
import { quote } from '../../model/syntax.js';
import { matchesAny, matchesName, matchesPattern } from '../../model/wildcard.js';
import type { RequiringPolicy } from './rules.js';
import type { Exemption } from './schema.js';

/** A status is computed twice a second, so the search for unused exemptions stops after this many objects. */
const MAX_SEARCHED = 5000;

/** In milliseconds since the epoch. */
export function endOf({ until }: Exemption): number {
  return until === undefined ? Infinity : Date.parse(until);
}

/** A policy may have hundreds of exemptions, and each object is tested against the same list. */
class Exemptions {
  readonly lastEnd: number;
  private readonly index = new SelectorIndex<KubeObject, { exemption: Exemption; position: number }>();

  constructor(exemptions: readonly Exemption[]) {
    this.lastEnd = exemptions.reduce((last, exemption) => Math.max(last, endOf(exemption)), -Infinity);
    exemptions.forEach((exemption, position) => {
      const { namespace, name } = exemption;
      this.index.add({ exemption, position }, [
        ...patternConditions('namespace', namespace === undefined ? undefined : [namespace], namesOf),
        ...patternConditions('name', [name], namesOf),
      ]);
    });
  }

  /** Those that may name one of the objects, in the policy's order. */
  candidates(objects: readonly KubeObject[]): Exemption[] {
    return objects
      .flatMap((object) => [...this.index.candidates(object)])
      .sort((a, b) => a.position - b.position)
      .map(({ exemption }) => exemption);
  }
}

const indexed = new WeakMap<readonly Exemption[], Exemptions>();

/** Of the exemptions in force for the object, the one that lasts longest. A pod or claim also has its workload's. */
export function exemptionFor(policy: RequiringPolicy, object: KubeObject, view: ClusterView): Exemption | undefined {
  const { exempt } = policy.spec.require;
  const exemptions = exempt && memoized(indexed, exempt, () => new Exemptions(exempt));
  if (exemptions === undefined || exemptions.lastEnd <= view.now) return undefined;
  const named = [object, ...workloadsOf(object, view)];
  return exemptions
    .candidates(named)
    .filter((exemption) => view.now < endOf(exemption) && named.some((each) => names(exemption, each, policy)))
    .reduce<Exemption | undefined>((best, each) => (best && endOf(best) >= endOf(each) ? best : each), undefined);
}

function workloadsOf(object: KubeObject, view: ClusterView): readonly KubeObject[] {
  const kind = kindOf(object);
  if (kind === 'Pod') return controllerChain(object, view).ancestors;
  const set = kind === CLAIM_KIND ? statefulSetOf(object, view) : undefined;
  return set?.state === 'found' ? [set.object] : [];
}

function names({ kind, namespace, name }: Exemption, object: KubeObject, policy: RequiringPolicy): boolean {
  const { metadata } = object;
  if (!matchesName([name], metadata) || (kind !== undefined && parseKind(kind) !== kindOf(object))) return false;
  const wanted = namespace ?? policy.namespace;
  if (wanted === undefined) return metadata.namespace === undefined;
  // For a Namespace, the exemption's `namespace` is compared with its name.
  const actual = kindOf(object) === 'Namespace' ? metadata.name : metadata.namespace;
  return actual !== undefined && matchesPattern(wanted, actual);
}

/** The exemptions that have ended or name nothing. The policy works all the same. */
export function staleExemptions(policy: RequiringPolicy, view: ClusterView): Obstacle[] {
  const search = new Search(policy, view);
  return (policy.spec.require.exempt ?? []).flatMap((exemption, index): Obstacle[] => {
    const stale = (reason: string, what: string): Obstacle[] => {
      const name = [exemption.kind, exemption.namespace, exemption.name].filter(Boolean).join('/');
      const message = `the exemption of ${quote(name)} ${what}`;
      return [{ path: ['spec', 'require', 'exempt', index], reason, message, harmless: true }];
    };
    if (endOf(exemption) <= view.now)
      return stale('ExemptionEnded', `ended at ${exemption.until}; remove or extend it`);
    if (search.mayName(exemption)) return [];
    const hint =
      (exemption.namespace ?? policy.namespace) ? '' : '; with no namespace, it names only a cluster-scoped one';
    return stale('ExemptionUnused', `names no object that the policy judges${hint}`);
  });
}

/** Looks for an object that an exemption names. If objects cannot be read or are too many, one is assumed to exist. */
class Search {
  private room = MAX_SEARCHED;

  constructor(
    private readonly policy: RequiringPolicy,
    private readonly view: ClusterView,
  ) {}

  mayName(exemption: Exemption): boolean {
    // The search has Chaperone's rights, so for a namespace's own policy it must never look into another.
    const wanted = this.policy.namespace ?? exemption.namespace;
    const namespaces = wanted === undefined ? [] : this.namespacesLike(wanted);
    if (namespaces === undefined) return true;
    const isReached = (name: string): boolean => matchesAny(this.policy.reach.namespaces ?? ['*'], name);
    return this.kindsFor(exemption).some((kind) => {
      const isNamespaced = this.view.kind(kind)?.namespaced;
      return (isNamespaced ? namespaces.filter(isReached) : [undefined]).some((namespace) =>
        this.mayHold(kind, namespace, exemption),
      );
    });
  }

  /** Pods are the most numerous, so they are searched last. */
  private kindsFor({ kind }: Exemption): KindId[] {
    const { reach } = this.policy;
    const kinds = new Set([...(reach.reportsOn?.length ? this.view.customKinds() : []), ...scopeOf(reach).kinds]);
    return [...kinds]
      .filter((each) => this.view.kind(each) !== undefined && (kind === undefined || parseKind(kind) === each))
      .sort((a, b) => Number(a === 'Pod') - Number(b === 'Pod'));
  }

  private namespacesLike(pattern: string): string[] | undefined {
    const { view } = this;
    const isHere = (name: string): boolean => view.get({ kind: 'Namespace', name }).state !== 'absent';
    const all = pattern.includes('*')
      ? this.list('Namespace', undefined)?.map(({ metadata }) => metadata.name ?? '')
      : [pattern].filter(isHere);
    const matching = all?.filter((name) => matchesPattern(pattern, name));
    // Every cluster has kube-system. A view without it was read from files, so other namespaces may still exist.
    return matching?.length === 0 && !isHere('kube-system') ? undefined : matching;
  }

  private mayHold(kind: KindId, namespace: string | undefined, exemption: Exemption): boolean {
    const { name } = exemption;
    const isNamed = (object: KubeObject): boolean => names(exemption, object, this.policy);
    // `web-*` matches the pods and ReplicaSets of the Deployment `web`, but it is the Deployment that findings name.
    const isJudgedAbove = (object: KubeObject): boolean =>
      isMadeByWorkload(object) && (kind === 'Pod' || !this.policy.reach.kinds.includes(kind));
    if (name.includes('*'))
      return (
        this.list(kind, namespace)?.some((each) => isNamed(each) && !unlessOmitted(() => isJudgedAbove(each))) ?? true
      );
    const hasRoom = !exemption.namespace?.includes('*') || --this.room > 0;
    const lookup = hasRoom ? this.view.get({ kind, namespace, name }) : undefined;
    return lookup?.state === 'found' ? isNamed(lookup.object) : lookup?.state !== 'absent';
  }

  private list(kind: KindId, namespace = ''): readonly KubeObject[] | undefined {
    const listing = --this.room > 0 ? this.view.find({ kind, namespace, limit: this.room }) : undefined;
    if (listing?.state !== 'found') return undefined;
    this.room -= listing.objects.length;
    return this.room > 0 ? listing.objects : undefined;
  }
}
