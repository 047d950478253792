import { configMap, deployment, node, statefulSet, type Json } from '../control-plane/index.js';
import { drawPolicies } from './policies.js';
import type { Random } from './random.js';
import {
  idOf,
  kindOf,
  lookUp,
  NAMESPACES,
  OWNER_ANNOTATION,
  POOL_LABEL,
  POOLS,
  ROLLOUT,
  WORKLOAD_KINDS,
  type Written,
} from './record.js';
import type { Users } from './users.js';

/** A deleted object is replaced under a new name, so whatever Chaperone keeps by name and forgets to drop piles up. */
const POPULATION = { ConfigMap: 30, Deployment: 9, StatefulSet: 3, [ROLLOUT]: 6, Node: 6 };
/** These stay for the whole run: `parent` is the claims' parent, and `keeper` the owner in users' own references. */
const FIXTURES = ['parent', 'keeper'];
const CALM_APPLIES = 10;

/** Random users' work on a population of constant size. */
export class Churn {
  private serial = 0;

  constructor(
    private readonly users: Users,
    private readonly random: Random,
  ) {}

  async populate(): Promise<void> {
    for (const namespace of NAMESPACES) {
      for (const name of FIXTURES) await this.users.create(configMap(namespace, name));
    }
    await this.refill();
    for (const policy of drawPolicies(this.random)) await this.users.setPolicy(policy, true);
  }

  /** The work that needs a cluster that is right and has no faults. `uids` are those of its objects. */
  async startRound(uids: ReadonlySet<string>): Promise<void> {
    const { users, random } = this;
    if (users.record.pause) await users.resume();
    else await users.pause(this.drawPauses(), uids);
    const applied = this.all(Object.keys(POPULATION)).filter((written) => written.applied);
    for (const written of random.shuffle(applied).slice(0, CALM_APPLIES)) {
      await users.set(written, 'labels', random.pick(['tier', 'team']), random.pick(['user-1', null, null]));
    }
  }

  async step(): Promise<void> {
    const { users, random } = this;
    const actions: [weight: number, action: () => Promise<void>][] = [
      [6, () => this.relabel()],
      [3, () => users.scale(this.any(WORKLOAD_KINDS), random.between(0, 4), random.pick(['scale', undefined]))],
      [2, () => users.set(this.any(WORKLOAD_KINDS), 'annotations', 'runmode', random.pick(['none', 'debug', null]))],
      [1, () => users.set(this.any(['Node']), 'labels', POOL_LABEL, random.pick([...POOLS, null]))],
      [2, () => this.nameOwner()],
      [
        1,
        () => users.set(this.any([ROLLOUT]), 'annotations', OWNER_ANNOTATION, random.pick(['ConfigMap/keeper', null])),
      ],
      [1, () => this.toggleBudget(this.any(WORKLOAD_KINDS))],
      [2, () => this.replace(this.any(Object.keys(POPULATION)))],
      [3, () => users.setPolicy(random.pick(drawPolicies(random)), !random.oneIn(4))],
    ];
    await random.pick(actions.flatMap(([weight, action]) => Array<typeof action>(weight).fill(action)))();
  }

  /** Makes up for deleted and collected objects. */
  async refill(): Promise<void> {
    for (const [kind, size] of Object.entries(POPULATION)) {
      while (this.all([kind]).length < size) await this.users.create(this.draw(kind), this.random.oneIn(2));
    }
  }

  /** A paused policy gets new values too, which must not show. It keeps its rank, so that pausing it moves no edit. */
  private drawPauses(): Json[] {
    // What a ReplicaSet keeps depends on when its controller copies.
    const pausable = drawPolicies(this.random).filter(({ metadata }) => metadata.name !== 'children');
    return pausable
      .filter(() => !this.random.oneIn(3))
      .map((policy) => {
        const { onConflict } = (this.users.record.policies.get(idOf(policy)) ?? policy).spec;
        return { ...policy, spec: { ...policy.spec, onConflict, mode: 'Paused' } };
      });
  }

  private all(kinds: readonly string[]): Written[] {
    return [...this.users.record.objects.values()].filter(
      ({ manifest }) => kinds.includes(kindOf(manifest)) && !FIXTURES.includes(manifest.metadata.name),
    );
  }

  private any(kinds: readonly string[]): Written {
    return this.random.pick(this.all(kinds));
  }

  private draw(kind: string): Json {
    const { random } = this;
    const name = `${kind.split('.')[0]?.toLowerCase()}-${++this.serial}`;
    const namespace = random.pick(NAMESPACES);
    const labels = { name, group: random.pick(['a', 'b']), ...(random.oneIn(2) && { tier: 'user-0' }) };
    const meta = { labels, annotations: { note: name } };
    if (kind === 'Node') return node(name, { ...meta, labels: { ...labels, [POOL_LABEL]: random.pick(POOLS) } });
    if (kind === 'ConfigMap') {
      const { uid } = lookUp(this.users.record, kind, 'keeper', namespace) as Written;
      const ownerReferences = [{ apiVersion: 'v1', kind, name: 'keeper', uid }];
      return configMap(namespace, name, { ...meta, ...(random.oneIn(3) && { ownerReferences }) });
    }
    const options = { ...meta, replicas: random.between(1, 4) };
    if (kind === 'StatefulSet') return statefulSet(namespace, name, options);
    const workload = deployment(namespace, name, options);
    if (kind === ROLLOUT) return { ...workload, apiVersion: 'example.com/v1', kind: 'Rollout' };
    // A rolling update would wait for ever, since no pod becomes ready.
    workload.spec.strategy = { type: 'Recreate' };
    return workload;
  }

  private relabel(): Promise<void> {
    const key = this.random.pick(['tier', 'team', 'group']);
    const value = this.random.pick(key === 'group' ? ['a', 'b', null] : ['user-1', 'user-2', null]);
    return this.users.set(this.any(Object.keys(POPULATION)), 'labels', key, value);
  }

  private nameOwner(): Promise<void> {
    const child = this.any(['ConfigMap']);
    const { namespace } = child.manifest.metadata;
    const owners = this.all(WORKLOAD_KINDS).filter(({ manifest }) => manifest.metadata.namespace === namespace);
    const owner = this.random.pick([...owners, undefined])?.manifest;
    if (owner) child.namedOwners.add(idOf(owner));
    return this.users.set(
      child,
      'annotations',
      OWNER_ANNOTATION,
      owner ? `${kindOf(owner)}/${owner.metadata.name}` : null,
    );
  }

  private budgetOf({ manifest: { metadata } }: Written): Written | undefined {
    return lookUp(this.users.record, 'PodDisruptionBudget', metadata.name, metadata.namespace);
  }

  private toggleBudget(workload: Written): Promise<void> {
    const existing = this.budgetOf(workload);
    if (existing) return this.users.delete(existing);
    const { metadata, spec } = workload.manifest;
    // The label must not make it pass for one of Chaperone's.
    const labels = { 'app.kubernetes.io/managed-by': 'chaperone' };
    return this.users.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name: metadata.name, namespace: metadata.namespace, labels },
      spec: { maxUnavailable: 2, selector: spec.selector },
    });
  }

  private async replace(written: Written): Promise<void> {
    const budget = this.budgetOf(written);
    await this.users.delete(written);
    if (budget) await this.users.delete(budget);
    await this.refill();
  }
}
