/** Random changes to policies, objects and namespaces, checked against a model that shares no code with the engine. */
import { expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  describeCluster,
  eventually,
  pod,
  policy,
  statefulSet,
  waitReady,
  type Api,
  type Json,
} from '../support/cluster.js';
import { inEach, isNamed, MAPS, RandomRun, type Written } from '../support/modelling.js';
import { CASES, RequirementsWorld } from '../support/requirements-model.js';

const SEEDS = process.env.CHAPERONE_MODEL_SEEDS?.split(',').map(Number) ?? [1, 2, 3, 4];
const ROUNDS = 4;
const STEPS_PER_ROUND = 25;
const OUTAGE_BEFORE_ROUND = 2;
const REQUIREMENT_ROUNDS = 3;
const WRITES_PER_ROUND = 40;
const KEYS = ['team', 'example.com/tier', 'zone'];
const POLICIES = ['cluster-a', 'cluster-b', 'local-a', 'local-b', 'inherit-a', 'inherit-b'];
const NAME_PATTERNS = ['patch-*', '*-1', '*p*l*', 'replace-2'];
/** A label that another tool has written, which one policy adopts. */
const LEGACY = 'legacy';
const EXPIRES = 'chaperone.dev/expires';
const RETURNS = 'chaperone.dev/returns-to';
/** The parent whose run mode expires. */
const TIMED = 'timed';
const CLAIM = 'PersistentVolumeClaim';
/** An object is always written in the way that it is named after. */
const OBJECTS = ['patch-1', 'patch-2', 'replace-1', 'replace-2', 'apply-1', 'apply-2'];

/** One namespace, and what its users have written there. */
class World extends RandomRun {
  private readonly objects = new Map<string, Written>();
  private readonly policies = new Map<string, Json>();
  /** Each object has one pod, which names it in the label `parent`. */
  private readonly pods = new Map<string, Written>();
  /** Each also has a StatefulSet whose pods would name it. These are the one claim of each, by the object's name. */
  private readonly claims = new Map<string, Written>();
  /** These show that the run has reached each case. */
  readonly counts = { adopted: 0, expired: 0, inherited: 0, inheritedByClaims: 0 };
  private isDown = false;
  /** The last run mode that had no expiry. */
  private lasting: { runmode: string } | undefined;
  private namespaceLabels: Record<string, string> = {};

  constructor(
    private readonly api: Api,
    private readonly namespace: string,
    seed: number,
  ) {
    super(seed);
  }

  /** What expires depends on the policy in force at that moment, so the run mode's policy never changes. */
  async begin(): Promise<void> {
    for (const name of [...OBJECTS, TIMED]) {
      const written = {
        labels: { ...this.someOf(KEYS, ['pod-1']), parent: name },
        annotations: this.someOf(KEYS, ['pod-1']),
      };
      this.pods.set(name, written);
      await this.api.create(pod(this.namespace, name, written));
    }
    for (const name of OBJECTS) await this.createClaim(name);
    this.objects.set(TIMED, { labels: {}, annotations: {} });
    await this.api.create(configMap(this.namespace, TIMED));
    await this.enforce('ClusterInheritancePolicy', 'runmode', {
      parentLabel: 'parent',
      annotations: [{ key: 'runmode', default: 'none' }],
    });
  }

  private async createClaim(name: string): Promise<void> {
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const set = statefulSet(this.namespace, name, { podLabels: { parent: name } });
    set.spec.volumeClaimTemplates = [{ metadata: { name: 'data' }, spec }];
    await this.api.create(set);
    const written = { labels: this.someOf(KEYS, ['claim-1']), annotations: this.someOf(KEYS, ['claim-1']) };
    this.claims.set(name, written);
    const metadata = { namespace: this.namespace, name: `data-${name}-0`, ...written };
    await this.api.create({ apiVersion: 'v1', kind: CLAIM, metadata, spec });
  }

  step(): Promise<void> {
    const roll = this.below(11);
    if (roll === 10) return this.changeRunMode();
    return roll < 4 ? this.changePolicy() : roll < 9 ? this.changeObject() : this.changeNamespace();
  }

  /** An adoption outlasts its policy, so this policy comes and goes only between rounds, where the timing is known. */
  async toggleAdopter(): Promise<void> {
    if (this.policies.has('adopter')) return this.deletePolicy('adopter');
    await this.enforce('ClusterMetadataPolicy', 'adopter', { labels: { [LEGACY]: 'tool' }, adoptExisting: true });
    this.adopt();
  }

  /** The one exception to ending with what users wrote: an adopted key is no longer theirs. An applied one stays so. */
  private adopt(): void {
    if (this.isDown || !this.policies.has('adopter')) return;
    for (const [name, { labels }] of this.objects) {
      if (name.startsWith('apply') || !(LEGACY in labels)) continue;
      delete labels[LEGACY];
      this.counts.adopted++;
    }
  }

  private async enforce(kind: string, name: string, rest: Json): Promise<void> {
    const spec = { match: { kinds: ['ConfigMap'], namespaces: [this.namespace] }, ...rest };
    this.history.push(`policy ${name}`);
    const rule = await this.api.create(policy(kind, `${this.namespace}-${name}`, spec));
    this.policies.set(name, await waitReady(this.api, rule));
  }

  /** Every value and time is new, so that each write is a change whether or not the last value has expired yet. */
  private async changeRunMode(): Promise<void> {
    const serial = this.history.length;
    const year = this.pick([2001, 2099, undefined]);
    const expiry = year && { [EXPIRES]: `runmode=${new Date(Date.UTC(year, 0, 1, 0, serial)).toISOString()}` };
    const annotations = { runmode: `mode-${serial}`, ...expiry } as Record<string, string>;
    this.history.push(`run mode ${JSON.stringify(annotations)}`);
    await this.api.patch(configMap(this.namespace, TIMED), { metadata: { annotations } });
    if (year === undefined) this.lasting = { runmode: `mode-${serial}` };
    const standing = { ...annotations, ...(this.lasting && { [RETURNS]: JSON.stringify(this.lasting) }) };
    this.objects.set(TIMED, { labels: {}, annotations: year === 2099 ? standing : { ...this.lasting } });
    if (year === 2001) this.counts.expired++;
  }

  /** Policies can only be deleted during an outage. Applied objects sit it out: see the limits in docs/ledger.md. */
  async liveThroughOutage(steps: number): Promise<void> {
    const isApplied = (name: string): boolean => name.startsWith('apply');
    this.history.push('Chaperone stops');
    this.isDown = true;
    for (const name of [...this.objects.keys()].filter(isApplied)) await this.deleteObject(name);
    for (let step = 0; step < steps; step++) {
      const roll = this.below(10);
      if (roll === 0) await this.deletePolicy(this.pick(POLICIES));
      else if (roll < 8) await this.changeObject(OBJECTS.filter((name) => !isApplied(name)));
      else await this.changeNamespace();
    }
    this.history.push('Chaperone starts');
    this.isDown = false;
    this.adopt();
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
    const objects = new Map([...this.objects].map(([name, written]) => [name, this.predict(name, written)]));
    const pods = new Map(
      [...this.pods].map(([name, written]) => [name, this.predictHeir('Pod', name, written, objects.get(name))]),
    );
    const claims = new Map(
      [...this.claims].map(([name, written]) => [
        `data-${name}-0`,
        // A claim whose parent has gone keeps what it had inherited by then, which depends on timing.
        objects.has(name) || this.policies.size === 0
          ? this.predictHeir(CLAIM, name, written, objects.get(name))
          : undefined,
      ]),
    );
    for (const [kind, expected] of Object.entries({ ConfigMap: objects, Pod: pods, [CLAIM]: claims })) {
      const live = await this.api.list(kind, { namespace: this.namespace });
      const actual = live.map(({ metadata: { name, labels = {}, annotations = {} } }) => {
        const { [LEDGER_ANNOTATION]: ledger, ...others } = annotations;
        const ownsLegacy = ledger?.includes(`"${LEGACY}"`) ?? false;
        return [name, { labels, annotations: others, hasLedger: ledger !== undefined, ownsLegacy }];
      });
      const wanted = [...expected].map(([name, each]) => [name, each ?? expect.anything()]);
      expect(Object.fromEntries(actual), kind).toEqual(Object.fromEntries(wanted));
    }
    this.counts.inherited += [...pods.values()].filter(({ labels }) => labels.team?.startsWith('user')).length;
    this.counts.inheritedByClaims += [...claims.values()].filter((each) =>
      each?.labels.team?.startsWith('user'),
    ).length;
    return [...objects.values(), ...pods.values()].filter(({ hasLedger }) => hasLedger).length;
  }

  /** The enforced policies that match the object, in order of precedence. */
  private ranked(inheriting: boolean, name: string, { labels }: Written): Json[] {
    const isExcluded = ({ names = [], selector, namespaceSelector }: Json = {}): boolean =>
      isNamed(names, name) ||
      (selector && holds(selector, labels)) ||
      (namespaceSelector && holds(namespaceSelector, this.namespaceLabels));
    return [...this.policies.values()]
      .filter(({ kind, spec }) => spec.mode === 'Enforce' && inheriting === (kind === 'ClusterInheritancePolicy'))
      .filter(({ spec }) => holds(spec.match.selector, labels))
      .filter(({ spec }) => holds(spec.match.namespaceSelector, this.namespaceLabels))
      .filter(({ spec }) => isNamed(spec.match.names ?? ['*'], name) && !isExcluded(spec.match.exclude))
      .sort(byRank);
  }

  private wishes(name: string, written: Written, map: keyof Written, key: string): Wish[] {
    return this.ranked(false, name, written).flatMap((rule) => {
      const { labelsFrom, labelsFromNamespace, [map]: values, onConflict } = rule.spec;
      const from = map === 'labels' && labelsFrom?.find((each: Json) => each.key === key);
      const copies = map === 'labels' && labelsFromNamespace?.includes(key);
      const plain = copies ? this.namespaceLabels[key] : values?.[key];
      const value = from ? (this.namespaceLabels[from.namespaceLabel] ?? from.default) : plain;
      return value === undefined ? [] : [{ value, overwrites: onConflict === 'Overwrite', rank: rule }];
    });
  }

  private predict(name: string, written: Written): Predicted {
    return edited(written, (map, key) => this.wishes(name, written, map, key));
  }

  /**
   * A parent is matched as its users wrote it, and passes on the values that it has after our edits. One that a policy
   * only filled in never replaces the pod's or claim's own, and ranks no higher than that policy.
   */
  private predictHeir(kind: string, name: string, written: Written, parent: Written | undefined): Predicted {
    const original = this.objects.get(name);
    if (parent === undefined || original === undefined) return edited(written, () => []);
    return edited(written, (map, key) => {
      const [setter] = key in original[map] ? [] : this.wishes(name, original, map, key);
      return this.ranked(true, name, original).flatMap((rule): Wish[] => {
        const inherited = rule.spec[map]?.find((each: Json) => each.key === key);
        const value = inherited && (parent[map][key] ?? inherited.default);
        if (value === undefined || !(rule.spec.to ?? ['Pod']).includes(kind)) return [];
        if (setter === undefined || setter.overwrites)
          return [{ value, overwrites: rule.spec.onConflict === 'Overwrite', rank: rule }];
        return [{ value, overwrites: false, rank: byRank(setter.rank, rule) > 0 ? setter.rank : rule }];
      });
    });
  }

  private async changePolicy(): Promise<void> {
    const name = this.pick(POLICIES);
    if (this.below(5) === 0) return this.deletePolicy(name);
    const isCluster = !name.startsWith('local');
    const inherits = name.startsWith('inherit');
    const spec = {
      match: this.someMatch(isCluster),
      ...(inherits ? this.someInheritance() : this.someMetadata()),
      onConflict: this.pick(['KeepExisting', 'Overwrite']),
      priority: this.below(2),
      mode: this.pick(['Enforce', 'Enforce', 'Enforce', 'Audit', 'Paused']),
    };
    const rule = isCluster
      ? policy(inherits ? 'ClusterInheritancePolicy' : 'ClusterMetadataPolicy', `${this.namespace}-${name}`, spec)
      : policy('MetadataPolicy', name, spec, this.namespace);
    this.history.push(`policy ${name} ${JSON.stringify(spec)}`);
    if (this.policies.has(name))
      await this.api.patch(rule, [{ op: 'add', path: '/spec', value: spec }], { type: 'json' });
    else await this.api.create(rule);
    this.policies.set(name, rule);
  }

  private someMatch(isCluster: boolean): Json {
    const exclusions = [
      { names: [this.pick(NAME_PATTERNS)] },
      { selector: { matchLabels: { team: this.pick(['user-2', 'policy-2']) } } },
      ...(isCluster ? [{ namespaceSelector: { matchLabels: { zone: 'namespace-2' } } }] : []),
    ];
    return {
      kinds: ['ConfigMap'],
      ...(this.below(3) === 0 && { selector: { matchLabels: { team: this.pick(['user-1', 'policy-1']) } } }),
      ...(this.below(4) === 0 && { names: [this.pick(NAME_PATTERNS)] }),
      ...(this.below(3) === 0 && { exclude: this.pick(exclusions) }),
      ...(isCluster && { namespaces: [this.pick([this.namespace, `*${this.namespace}`])] }),
      ...(isCluster && this.below(3) === 0 && { namespaceSelector: { matchLabels: { zone: 'namespace-1' } } }),
    };
  }

  /** A requirement only warns here, so it must change nothing. */
  private someMetadata(): Json {
    const values = ['policy-1', 'policy-2'];
    const from = { key: 'region', namespaceLabel: 'zone', ...this.someOf(['default'], values) };
    return {
      labels: this.someOf(KEYS.slice(0, 2), values),
      ...(this.below(2) === 0 && { labelsFromNamespace: ['zone'] }),
      ...(this.below(2) === 0 && { labelsFrom: [from] }),
      ...(this.below(3) === 0 && { require: { labels: [{ key: this.pick(KEYS), values: ['policy-*'] }] } }),
      annotations: { ...this.someOf(KEYS, values), [this.pick(KEYS)]: this.pick(values) },
    };
  }

  private someInheritance(): Json {
    const inherited = (key: string): Json => ({ key, ...this.someOf(['default'], ['default-1', 'default-2']) });
    return {
      parentLabel: 'parent',
      ...this.pick([{}, { to: ['Pod', CLAIM] }, { to: ['Pod', CLAIM] }, { to: [CLAIM] }]),
      labels: ['team', this.pick(['zone', 'region'])].map(inherited),
      annotations: [inherited(this.pick(KEYS))],
    };
  }

  private async deletePolicy(name: string): Promise<void> {
    const rule = this.policies.get(name);
    if (!this.policies.delete(name)) return;
    this.history.push(`delete policy ${name}`);
    await this.api.delete(rule);
  }

  /** Users pick a policy's value only for a new object: a patch that changes nothing cannot be told from no patch. */
  private async changeObject(names = OBJECTS): Promise<void> {
    const name = this.pick(names);
    const before = this.objects.get(name);
    const values = ['user-1', 'user-2'];
    const written = { labels: this.someOf(KEYS, values), annotations: this.someOf(KEYS, values) };
    if ((before === undefined || LEGACY in before.labels) && this.below(4) > 0) written.labels[LEGACY] = 'tool';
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
    this.adopt();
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
}

type Predicted = Written & { hasLedger: boolean; ownsLegacy: boolean };

/** `rank` is the policy whose place it has in the order of precedence. */
interface Wish {
  readonly value: string;
  readonly overwrites: boolean;
  readonly rank: Json;
}

function byRank(a: Json, b: Json): number {
  const tier = ({ kind, spec }: Json): number =>
    kind === 'MetadataPolicy' ? 1 : spec.onConflict === 'Overwrite' ? 0 : 2;
  return tier(a) - tier(b) || b.spec.priority - a.spec.priority || a.metadata.name.localeCompare(b.metadata.name);
}

/** Each key goes to the first wish for it. */
function edited(written: Written, wishes: (map: keyof Written, key: string) => Wish[]): Predicted {
  const result = { ...structuredClone(written), hasLedger: false, ownsLegacy: false };
  for (const map of MAPS) {
    for (const key of [...KEYS, 'region', 'runmode', LEGACY]) {
      const [winner] = wishes(map, key).sort((a, b) => byRank(a.rank, b.rank));
      if (winner === undefined || (key in written[map] && !winner.overwrites)) continue;
      result[map][key] = winner.value;
      result.hasLedger = true;
      result.ownsLegacy ||= key === LEGACY;
    }
  }
  return result;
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
    const settle = (): Promise<number[]> =>
      inEach(worlds, (world) => eventually(() => world.expectModel(), { intervalMs: 200 }));

    await inEach(worlds, (world) => world.begin());
    let withEdits = 0;
    for (let round = 0; round < ROUNDS; round++) {
      if (round === OUTAGE_BEFORE_ROUND) {
        await cluster.chaperone.stop();
        await inEach(worlds, (world) => world.liveThroughOutage(STEPS_PER_ROUND / 2));
        await cluster.chaperone.start();
        await settle();
      }
      await inEach(worlds, async (world) => {
        for (let step = 0; step < STEPS_PER_ROUND; step++) await world.step();
        await world.resumePolicies();
      });
      for (const count of await settle()) withEdits += count;
      // The adopter is in force from the second round to the third, and so through the outage, and again at the end.
      if (round === 1) continue;
      await inEach(worlds, (world) => world.toggleAdopter());
      await settle();
    }
    expect(withEdits).toBeGreaterThan(0);
    for (const what of ['adopted', 'expired', 'inherited', 'inheritedByClaims'] as const)
      expect(
        worlds.some(({ counts }) => counts[what] > 0),
        what,
      ).toBe(true);

    await inEach(worlds, (world) => world.deletePolicies());
    expect(await settle()).toEqual(SEEDS.map(() => 0));
  });

  it('are refused, warned of and reported as the model of requirements says', async () => {
    const worlds = await Promise.all(
      SEEDS.map(
        async (seed) => new RequirementsWorld(cluster.api, await cluster.namespace({ name: `required-${seed}` }), seed),
      ),
    );
    await inEach(worlds, async (world) => {
      const settle = (): Promise<void> => eventually(() => world.expectStatus(), { intervalMs: 200 });
      await world.begin();
      for (let round = 0; round < REQUIREMENT_ROUNDS; round++) {
        await world.changePolicies();
        await settle();
        for (let write = 0; write < WRITES_PER_ROUND; write++) await world.write();
        await settle();
      }
      await world.outliveExemption(2000);
      await settle();
    });
    expect(CASES.filter((each) => !worlds.some(({ reached }) => reached.has(each)))).toEqual([]);
  });
});
