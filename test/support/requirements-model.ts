/** Random requirements and writes, with a model of what admission answers and of what status reports. */
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { configMap, eventually, policy, waitReady, type Api, type Json } from './cluster.js';
import { isNamed, MAPS, RandomRun, type Written } from './modelling.js';

const POLICIES = ['cluster-a', 'cluster-b', 'local'];
const OBJECTS = ['app-1', 'app-2', 'job-1', 'job-2'];
const KEYS = ['team', 'debug', 'example.com/tier', 'example.com/zone'];
const VALUES = ['cc-1', 'cc-2', 'cc-x', 'old', ''];
/** One policy fills in this label on the objects named `job-*`, and requirements are judged after that edit. */
const SUPPLIED = { team: 'cc-0' };
const [PAST, FUTURE] = ['2001-01-01T00:00:00Z', '2099-01-01T00:00:00Z'];
/** An answer has this many warnings at most, and a status this many problems. */
const MAX_LISTED = 10;

/** What a run must come upon, or it proves too little. */
export const CASES = [
  ...['MissingRequired', 'Forbidden', 'Immutable'].flatMap((reason) => [`refused ${reason}`, `warned ${reason}`]),
  ...['no end', FUTURE].map((until) => `exempt until ${until}`),
  ...['MissingRequired', 'Forbidden', 'ExemptionEnded', 'ExemptionUnused'].map((reason) => `status ${reason}`),
  'old fault under Deny',
  'exemption ran out',
];

/** One namespace, with its policies and the ConfigMaps that were let in. */
export class RequirementsWorld extends RandomRun {
  readonly reached = new Set<string>();
  private readonly objects = new Map<string, Written>();
  private readonly policies = new Map<string, Json>();

  constructor(
    private readonly api: Api,
    private readonly namespace: string,
    seed: number,
  ) {
    super(seed);
  }

  /** The API server learns of a webhook's new rules a moment after a policy is Ready, so both webhooks are probed. */
  async begin(): Promise<void> {
    const spec = {
      match: { kinds: ['ConfigMap'], names: ['job-*'] },
      labels: SUPPLIED,
      require: { labels: [{ key: 'probe', optional: true, values: ['never'] }] },
    };
    await waitReady(this.api, await this.api.create(policy('MetadataPolicy', 'supplier', spec, this.namespace)));
    const probe = configMap(this.namespace, 'job-0', { labels: { probe: 'yes' } });
    await eventually(async () => {
      const { body, warnings } = await this.api.raw.create(probe, { dryRun: true });
      expect([body.metadata.labels, warnings.length]).toMatchObject([SUPPLIED, 1]);
    });
  }

  async changePolicies(): Promise<void> {
    for (const name of POLICIES) {
      const isLocal = name === 'local';
      const scope = isLocal ? {} : { namespaces: [this.namespace] };
      const spec = {
        match: { kinds: ['ConfigMap'], names: [this.pick(['*', '*', 'app-*', '*-1'])], ...scope },
        mode: this.pick(['Enforce', 'Enforce', 'Enforce', 'Enforce', 'Audit', 'Paused']),
        require: this.someRequirements(isLocal),
      };
      await this.store(
        isLocal
          ? policy('MetadataPolicy', name, spec, this.namespace)
          : policy('ClusterMetadataPolicy', `${this.namespace}-${name}`, spec),
      );
    }
  }

  /** Exempts every object for a moment. Nothing is written after this, so only the clock can change the status. */
  async outliveExemption(milliseconds: number): Promise<void> {
    const until = new Date(Date.now() + milliseconds).toISOString();
    const require = { labels: [{ key: 'absent' }], exempt: [{ name: '*', reason: 'nearly over', until }] };
    await this.store(policy('MetadataPolicy', 'local', { match: { kinds: ['ConfigMap'] }, require }, this.namespace));
    if (this.objects.size > 0) this.reached.add('exemption ran out');
  }

  private async store(rule: Json): Promise<void> {
    const { metadata, spec } = rule;
    this.history.push(`policy ${metadata.name} ${JSON.stringify(spec)}`);
    if (this.policies.has(metadata.name))
      await this.api.patch(rule, [{ op: 'add', path: '/spec', value: spec }], { type: 'json' });
    else await this.api.create(rule);
    this.policies.set(metadata.name, rule);
  }

  private someRequirements(isLocal: boolean): Json {
    const some = (...rules: Json[]): Json[] => rules.filter(() => this.below(3) === 0);
    const good = (): Json => this.pick([{ values: ['cc-*'] }, { pattern: '^cc-[0-9]$' }, { pattern: 'c-' }]);
    const required = (): Json[] =>
      some(
        { key: 'team', ...this.pick([{}, good()]), optional: this.below(2) === 0, immutable: this.below(2) === 0 },
        { key: 'example.com/*', ...good(), optional: true, immutable: this.below(2) === 0 },
      );
    const forbidden = (): Json[] =>
      some({ key: 'debug' }, { key: 'example.com/*', ...this.pick([{ values: ['o*'] }, { pattern: 'x$' }]) });
    const exemption = (): Json => ({
      name: this.pick(['app-1', 'job-*', '*-2', 'gone']),
      reason: 'moving',
      ...(!isLocal && { namespace: this.pick([this.namespace, `*${this.namespace}`]) }),
      ...this.pick([{}, { kind: 'ConfigMap' }]),
      ...this.pick([{}, { until: PAST }, { until: FUTURE }]),
    });
    return {
      labels: required(),
      annotations: required(),
      // A policy must have a rule, so this list is never empty.
      forbid: { labels: forbidden(), annotations: [...forbidden(), { key: 'unused' }] },
      exempt: some(exemption(), exemption(), exemption()),
      ...(this.below(2) === 0 && { message: `See guide ${this.below(100)}` }),
      action: this.pick(['Warn', 'Deny']),
    };
  }

  /** Creates, changes or deletes an object, and compares the answer with the model's. */
  async write(): Promise<void> {
    const name = this.pick(OBJECTS);
    const before = this.objects.get(name);
    if (before !== undefined && this.below(12) === 0) {
      this.history.push(`delete ${name}`);
      this.objects.delete(name);
      return void (await this.api.delete(configMap(this.namespace, name)));
    }
    const after = before ? this.withOneChange(before) : this.someKeys();
    this.history.push(`write ${name} ${JSON.stringify(after)}`);
    const { refused, warned } = this.predictAnswer(name, before, after);
    const object = configMap(this.namespace, name, after);
    const { ok, body, warnings, message } = await this.api.raw[before ? 'replace' : 'create'](object);
    expect(ok, message).toBe(refused.length === 0);
    const causes: string[] = ok ? [] : body.details.causes.map((cause: Json) => cause.message);
    expect(causes.map(readObjection).sort(), 'refusals').toEqual(refused.sort());
    if (!ok) return;
    // The supplier warns too, of a value that it leaves in place.
    const ours = warnings.filter((warning) => !warning.includes('/supplier'));
    expectListed(ours.map(readObjection), warned, warnings.length);
    this.objects.set(name, after);
  }

  private someKeys(): Written {
    const some = (): Json => ({ team: 'cc-1', ...this.someOf(KEYS.slice(this.below(4)), VALUES) });
    return { labels: some(), annotations: some() };
  }

  private withOneChange(before: Written): Written {
    const after = structuredClone(before);
    const [map, key, value] = [this.pick(MAPS), this.pick(KEYS), this.pick([...VALUES, undefined, undefined])];
    if (value === undefined) delete after[map][key];
    else after[map][key] = value;
    // A write that changes nothing may not be sent to the validating webhook at all.
    return isDeepStrictEqual(before, after) ? this.withOneChange(before) : after;
  }

  /** `Deny` refuses what this write breaks. Whatever else falls short gets a warning. */
  private predictAnswer(name: string, before: Written | undefined, after: Written): Record<Answer, string[]> {
    const answer: Record<Answer, string[]> = { refused: [], warned: [] };
    const [was, is] = [before && supplied(name, before), supplied(name, after)];
    for (const rule of this.policies.values()) {
      const { mode, match, require } = rule.spec;
      if (mode !== 'Enforce' || !isNamed(match.names, name)) continue;
      const faults = [...faultsOf(require, is), ...(was ? changesOf(require, was, is) : [])];
      const exemption = exemptionOf(require, name);
      if (exemption && faults.length > 0) this.reached.add(`exempt until ${exemption.until ?? 'no end'}`);
      for (const fault of exemption ? [] : faults) {
        const isOld = was !== undefined && faultsOf(require, was).includes(fault);
        const how = require.action === 'Deny' && !isOld ? 'refused' : 'warned';
        answer[how].push(`${rule.metadata.name}: ${withMessage(fault, require)}`);
        this.reached.add(`${how} ${fault.split(' ')[0]}`);
        if (require.action === 'Deny' && isOld) this.reached.add('old fault under Deny');
      }
    }
    return answer;
  }

  /** A status of the right generation also shows that admission has the policy, since both read one cache. */
  async expectStatus(): Promise<void> {
    for (const rule of this.policies.values()) {
      const { metadata, status = {} } = await this.api.get(rule);
      const { problems, ...counts } = this.predictStatus(rule);
      const { observedGeneration, judged = 0, exempt = 0, conflicts, pending } = status;
      const expected = { ...counts, observedGeneration: metadata.generation, pending: 0 };
      expect({ judged, exempt, conflicts, observedGeneration, pending }, metadata.name).toEqual(expected);
      expectListed((status.problems ?? []).map(readProblem), problems);
    }
  }

  private predictStatus({ spec: { match, require } }: Json): Json {
    const judged = [...this.objects]
      .filter(([name]) => isNamed(match.names ?? ['*'], name))
      .map(([name, written]) => ({ name, faults: faultsOf(require, supplied(name, written)) }));
    const short = judged.filter(({ faults }) => faults.length > 0);
    const failing = short.filter(({ name }) => !exemptionOf(require, name));
    const stale = require.exempt.flatMap((each: Json) => {
      if (hasEnded(each)) return ['policy: ExemptionEnded'];
      return [...this.objects.keys()].some((name) => isNamed([each.name], name)) ? [] : ['policy: ExemptionUnused'];
    });
    const problems: string[] = [
      ...stale,
      ...failing.flatMap(({ name, faults }) => faults.map((fault) => `${name}: ${withMessage(fault, require)}`)),
    ];
    for (const problem of problems) this.reached.add(`status ${problem.split(' ')[1]}`);
    return { judged: judged.length, exempt: short.length - failing.length, conflicts: failing.length, problems };
  }
}

type Answer = 'refused' | 'warned';

function supplied(name: string, written: Written): Written {
  return name.startsWith('job') ? { ...written, labels: { ...SUPPLIED, ...written.labels } } : written;
}

function keysUnder(rule: Json, keys: Record<string, string>): string[] {
  return Object.keys(keys).filter((key) => isNamed([rule.key], key));
}

function isAmong({ values, pattern }: Json, value: string): boolean {
  return values ? isNamed(values, value) : new RegExp(pattern ?? '').test(value);
}

function isGood(rule: Json, value: string | undefined): boolean {
  if (value === undefined) return false;
  return rule.values || rule.pattern ? isAmong(rule, value) : value !== '' || rule.optional;
}

/** Each is a reason, a map and a key, such as `Forbidden labels debug`. */
function faultsOf(require: Json, object: Written): string[] {
  return MAPS.flatMap((map) => {
    const keys = object[map];
    const missing = (require[map] ?? []).flatMap((rule: Json) =>
      (rule.optional ? keysUnder(rule, keys) : [rule.key]).filter((key) => !isGood(rule, keys[key])),
    );
    const forbidden = (require.forbid?.[map] ?? []).flatMap((rule: Json) =>
      keysUnder(rule, keys).filter((key) => isAmong(rule, keys[key]!)),
    );
    return [
      ...missing.map((key: string) => `MissingRequired ${map} ${key}`),
      ...forbidden.map((key: string) => `Forbidden ${map} ${key}`),
    ];
  });
}

function changesOf(require: Json, before: Written, after: Written): string[] {
  return MAPS.flatMap((map) =>
    require[map].flatMap((rule: Json) =>
      keysUnder(rule, before[map])
        .filter((key) => rule.immutable && isGood(rule, before[map][key]) && before[map][key] !== after[map][key])
        .map((key) => `Immutable ${map} ${key}`),
    ),
  );
}

/** The model speaks of the time after a short exemption has run out, and the test waits for that. */
function hasEnded({ until = FUTURE }: Json): boolean {
  return until !== FUTURE;
}

function exemptionOf(require: Json, name: string): Json {
  return require.exempt.find((each: Json) => isNamed([each.name], name) && !hasEnded(each));
}

function withMessage(fault: string, { message }: Json): string {
  return message ? `${fault}. ${message}` : fault;
}

/** Puts one of Chaperone's sentences into the model's words. */
function readFault(reason: string, text: string): string {
  const [, noun, key] = /(label|annotation) "(.*?)"/.exec(text) ?? [];
  return withMessage(`${reason} ${noun}s ${key}`, { message: /See guide \d+$/.exec(text)?.[0] });
}

function readObjection(text: string): string {
  const reason = text.includes('immutable')
    ? 'Immutable'
    : text.includes('forbidden')
      ? 'Forbidden'
      : 'MissingRequired';
  return `${/Policy\/(?:[\w-]+\/)?([\w-]+):/.exec(text)?.[1]}: ${readFault(reason, text)}`;
}

function readProblem({ object, reason, message }: Json): string {
  return object.includes('Policy/')
    ? `policy: ${reason}`
    : `${object.split('/').at(-1)}: ${readFault(reason, message)}`;
}

/** A list that is full may leave some out. */
function expectListed(actual: string[], expected: string[], length = actual.length): void {
  if (length === MAX_LISTED) expect(expected).toEqual(expect.arrayContaining(actual));
  else expect(actual.toSorted()).toEqual(expected.toSorted());
}
