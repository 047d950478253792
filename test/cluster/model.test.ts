/** Random changes to policies, objects and namespaces, checked against a model that shares no code with the engine. */
import { expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import { configMap, describeCluster, eventually, policy, type Api, type Json } from '../support/cluster.js';

const SEEDS = process.env.CHAPERONE_MODEL_SEEDS?.split(',').map(Number) ?? [1, 2, 3, 4];
const ROUNDS = 4;
const STEPS_PER_ROUND = 25;
const OUTAGE_BEFORE_ROUND = 2;
const MAPS = ['labels', 'annotations'] as const;
const KEYS = ['team', 'example.com/tier', 'zone'];
const POLICIES = ['cluster-a', 'cluster-b', 'local-a', 'local-b'];
/** An object is always written in the way that it is named after. */
const OBJECTS = ['patch-1', 'patch-2', 'replace-1', 'replace-2', 'apply-1', 'apply-2'];

type Written = Record<(typeof MAPS)[number], Record<string, string>>;

/** One namespace, and what its users have written there. */
class World {
  readonly history: string[] = [];
  private readonly objects = new Map<string, Written>();
  private readonly policies = new Map<string, Json>();
  private namespaceLabels: Record<string, string> = {};

  constructor(
    private readonly api: Api,
    private readonly namespace: string,
    private state: number,
  ) {}

  step(): Promise<void> {
    const roll = this.below(10);
    return roll < 4 ? this.changePolicy() : roll < 9 ? this.changeObject() : this.changeNamespace();
  }

  /** Policies can only be deleted during an outage. Applied objects sit it out: see the limits in docs/ledger.md. */
  async liveThroughOutage(steps: number): Promise<void> {
    const isApplied = (name: string): boolean => name.startsWith('apply');
    this.history.push('Chaperone stops');
    for (const name of [...this.objects.keys()].filter(isApplied)) await this.deleteObject(name);
    for (let step = 0; step < steps; step++) {
      const roll = this.below(10);
      if (roll === 0) await this.deletePolicy(this.pick(POLICIES));
      else if (roll < 8) await this.changeObject(OBJECTS.filter((name) => !isApplied(name)));
      else await this.changeNamespace();
    }
    this.history.push('Chaperone starts');
  }

  /** What a paused policy keeps depends on timing, so the model speaks only of the others. */
  async resumePolicies(): Promise<void> {
    for (const rule of this.policies.values()) {
      if (rule.spec.mode !== 'Paused') continue;
      rule.spec.mode = 'Enforce';
      this.history.push(`resume ${rule.metadata.name}`);
      await this.api.patch(rule, { spec: { mode: 'Enforce' } });
    }
  }

  async deletePolicies(): Promise<void> {
    for (const name of [...this.policies.keys()]) await this.deletePolicy(name);
  }

  /** Gives the number of objects that carry edits. */
  async expectModel(): Promise<number> {
    const live = await this.api.list('ConfigMap', { namespace: this.namespace });
    const actual = live.map(({ metadata: { name, labels = {}, annotations = {} } }) => {
      const { [LEDGER_ANNOTATION]: ledger, ...others } = annotations;
      return [name, { labels, annotations: others, hasLedger: ledger !== undefined }];
    });
    const expected = [...this.objects].map(([name, written]) => [name, this.predict(written)] as const);
    expect(Object.fromEntries(actual)).toEqual(Object.fromEntries(expected));
    return expected.filter(([, { hasLedger }]) => hasLedger).length;
  }

  private predict(written: Written): Written & { hasLedger: boolean } {
    const tier = ({ kind, spec }: Json): number =>
      kind === 'MetadataPolicy' ? 1 : spec.onConflict === 'Overwrite' ? 0 : 2;
    const ranked = [...this.policies.values()]
      .filter(({ spec }) => spec.mode === 'Enforce')
      .filter(({ spec }) => holds(spec.match.selector, written.labels))
      .filter(({ spec }) => holds(spec.match.namespaceSelector, this.namespaceLabels))
      .sort(
        (a, b) =>
          tier(a) - tier(b) || b.spec.priority - a.spec.priority || a.metadata.name.localeCompare(b.metadata.name),
      );
    const result = { ...structuredClone(written), hasLedger: false };
    for (const map of MAPS) {
      for (const key of KEYS) {
        const wish = ({ spec }: Json): string | undefined =>
          map === 'labels' && spec.labelsFromNamespace?.includes(key) ? this.namespaceLabels[key] : spec[map][key];
        const winner = ranked.find(wish);
        if (winner === undefined || (key in written[map] && winner.spec.onConflict !== 'Overwrite')) continue;
        result[map][key] = wish(winner)!;
        result.hasLedger = true;
      }
    }
    return result;
  }

  private async changePolicy(): Promise<void> {
    const name = this.pick(POLICIES);
    if (this.below(5) === 0) return this.deletePolicy(name);
    const isCluster = name.startsWith('cluster');
    const values = ['policy-1', 'policy-2'];
    const spec = {
      match: {
        kinds: ['ConfigMap'],
        ...(this.below(3) === 0 && { selector: { matchLabels: { team: this.pick(['user-1', 'policy-1']) } } }),
        ...(isCluster && { namespaces: [this.namespace] }),
        ...(isCluster && this.below(3) === 0 && { namespaceSelector: { matchLabels: { zone: 'namespace-1' } } }),
      },
      labels: this.someOf(KEYS.slice(0, 2), values),
      ...(this.below(2) === 0 && { labelsFromNamespace: ['zone'] }),
      annotations: { ...this.someOf(KEYS, values), [this.pick(KEYS)]: this.pick(values) },
      onConflict: this.pick(['KeepExisting', 'Overwrite']),
      priority: this.below(2),
      mode: this.pick(['Enforce', 'Enforce', 'Enforce', 'Audit', 'Paused']),
    };
    const rule = isCluster
      ? policy('ClusterMetadataPolicy', `${this.namespace}-${name}`, spec)
      : policy('MetadataPolicy', name, spec, this.namespace);
    this.history.push(`policy ${name} ${JSON.stringify(spec)}`);
    if (this.policies.has(name))
      await this.api.patch(rule, [{ op: 'add', path: '/spec', value: spec }], { type: 'json' });
    else await this.api.create(rule);
    this.policies.set(name, rule);
  }

  private async deletePolicy(name: string): Promise<void> {
    const rule = this.policies.get(name);
    if (!this.policies.delete(name)) return;
    this.history.push(`delete policy ${name}`);
    await this.api.delete(rule);
  }

  /** Users never pick a policy's value: a patch that changes nothing cannot be told from no patch. */
  private async changeObject(names = OBJECTS): Promise<void> {
    const name = this.pick(names);
    const before = this.objects.get(name);
    const values = ['user-1', 'user-2'];
    const written = { labels: this.someOf(KEYS, values), annotations: this.someOf(KEYS, values) };
    const object = configMap(this.namespace, name, written);
    if (before !== undefined && this.below(8) === 0) return this.deleteObject(name);
    this.history.push(`write ${name} ${JSON.stringify(written)}`);
    this.objects.set(name, written);
    if (name.startsWith('apply')) await this.api.apply(object);
    else if (before === undefined) await this.api.create(object);
    else if (name.startsWith('replace')) await this.api.replace(object);
    else {
      const metadata = Object.fromEntries(MAPS.map((map) => [map, difference(before[map], written[map])]));
      await this.api.patch(object, { metadata });
    }
  }

  private async deleteObject(name: string): Promise<void> {
    this.history.push(`delete ${name}`);
    this.objects.delete(name);
    await this.api.delete({ kind: 'ConfigMap', namespace: this.namespace, name });
  }

  private async changeNamespace(): Promise<void> {
    const labels = this.someOf(['zone'], ['namespace-1', 'namespace-2']);
    this.history.push(`namespace ${JSON.stringify(labels)}`);
    const metadata = { labels: difference(this.namespaceLabels, labels) };
    await this.api.patch({ kind: 'Namespace', name: this.namespace }, { metadata });
    this.namespaceLabels = labels;
  }

  private someOf(keys: readonly string[], values: readonly string[]): Record<string, string> {
    return Object.fromEntries(keys.filter(() => this.below(2) === 0).map((key) => [key, this.pick(values)]));
  }

  private pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }

  /** A linear congruential generator, read from its high bits. */
  private below(limit: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * limit);
  }
}

function holds(selector: Json, labels: Record<string, string>): boolean {
  return Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => labels[key] === value);
}

/** The merge patch from one map to another. */
function difference(before: Record<string, string>, after: Record<string, string>): Json {
  const changed = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
  return Object.fromEntries(changed.map((key) => [key, after[key] ?? null]));
}

describeCluster('random changes', { controllers: false }, (cluster) => {
  it('follow the model, and end with exactly what the users wrote', { timeout: 180_000 }, async () => {
    const worlds = await Promise.all(
      SEEDS.map(async (seed) => new World(cluster.api, await cluster.namespace({ name: `seed-${seed}` }), seed)),
    );
    const inEach = <T>(work: (world: World) => Promise<T>): Promise<T[]> =>
      Promise.all(
        worlds.map((world, index) =>
          work(world).catch((cause: unknown) => {
            throw new Error(`CHAPERONE_MODEL_SEEDS=${SEEDS[index]} fails after:\n${world.history.join('\n')}`, {
              cause,
            });
          }),
        ),
      );
    const settle = (): Promise<number[]> =>
      inEach((world) => eventually(() => world.expectModel(), { intervalMs: 200 }));

    let edited = 0;
    for (let round = 0; round < ROUNDS; round++) {
      if (round === OUTAGE_BEFORE_ROUND) {
        await cluster.chaperone.stop();
        await inEach((world) => world.liveThroughOutage(STEPS_PER_ROUND / 2));
        await cluster.chaperone.start();
        await settle();
      }
      await inEach(async (world) => {
        for (let step = 0; step < STEPS_PER_ROUND; step++) await world.step();
        await world.resumePolicies();
      });
      for (const count of await settle()) edited += count;
    }
    expect(edited).toBeGreaterThan(0);

    await inEach((world) => world.deletePolicies());
    expect(await settle()).toEqual(SEEDS.map(() => 0));
  });
});
