/** What a rehearsal is given, whether it comes from a cluster or from files. */
import type { Installation } from '../../analysis/drain-check/policies.js';
import { CLUSTER_DISRUPTION_POLICY } from '../../behaviours/disruption/policy.js';
import { asksForSurge } from '../../behaviours/disruption/surge/eligibility.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { factsOf, type DrainFacts } from '../../drain/facts.js';
import { EVICTION_WEBHOOK } from '../../drain/webhooks.js';
import { compilePolicy } from '../../engine/policies/compile.js';
import { InputError } from '../../model/errors.js';
import { EXCLUDABLE_KINDS, kindOf, resourceOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { readSelector, selects } from '../../model/selector.js';
import { settingsFrom } from '../../model/settings.js';
import { isDnsSubdomain, quote } from '../../model/syntax.js';
import type { InstallFlags } from '../session.js';
import { describeDown } from './eviction-webhook.js';
import type { Reading, Snapshot } from './saved.js';

export interface Inputs {
  readonly facts: DrainFacts;
  /** Those to be drained. */
  readonly nodes: readonly KubeObject[];
  readonly installation: Installation;
  readonly warnings: readonly string[];
}

/** Picks the nodes to be drained from all of them. */
export interface NodeChoice {
  readonly names: readonly string[];
  among(nodes: readonly KubeObject[]): KubeObject[];
}

/** Checks the names and the selector at once, before anything is read. */
export function nodeChoice(given: readonly string[], selectorText: string | undefined): NodeChoice {
  if (given.length > 0 && selectorText !== undefined) throw new InputError('name nodes or pass --selector, not both');
  // `kubectl get nodes -o name` prints the prefix.
  const names = [...new Set(given.map((name) => name.replace(/^nodes?\//, '')))];
  for (const name of names) if (!isDnsSubdomain(name)) throw new InputError(`${quote(name)} is not the name of a node`);
  const selector = selectorText === undefined ? {} : readSelector(selectorText);
  if (selector === undefined) throw new InputError(`--selector: ${quote(selectorText ?? '')} is not a label selector`);

  function among(nodes: readonly KubeObject[]): KubeObject[] {
    const byName = new Map(nodes.map((node) => [node.metadata.name, node]));
    const absent = names.filter((name) => !byName.has(name));
    if (absent.length > 0) throw new InputError(`there is no node ${absent.map((name) => quote(name)).join(' or ')}`);
    if (names.length > 0) return names.flatMap((name) => byName.get(name) ?? []);
    const selected = nodes.filter(({ metadata }) => selects(selector ?? {}, metadata.labels));
    // A mistyped selector would check no nodes and pass, as if the cluster were ready to upgrade.
    if (selected.length === 0 && selectorText !== undefined)
      throw new InputError(`no node matches ${quote(selectorText)}`);
    return selected;
  }
  return { names, among };
}

/** `pods` is given if the pods were reduced to their facts while being read, and so are not among the objects. */
export function inputsOf(
  { reading, objects }: Snapshot,
  choice: NodeChoice,
  flags: Partial<InstallFlags>,
  pods?: DrainFacts['pods'],
): Inputs {
  const nodes = choice.among(objects.filter((object) => kindOf(object) === 'Node'));
  const [now, unread] = [Date.parse(reading.time), new Set(reading.unread)];
  const facts = pods ? { now, pods, objects, unread } : factsOf(objects, now, unread);
  const inputs = { facts, nodes, installation: installationOf(reading, flags), warnings: [] };
  return objects.some(isSurgePolicy) ? withoutLostSurge(inputs, reading) : inputs;
}

/** A policy asks for surge, which takes a Chaperone that sees the evictions. */
function withoutLostSurge(inputs: Inputs, { chaperone: { installed, downIn } }: Reading): Inputs {
  const without = (why: string, change: Partial<Installation>): Inputs => ({
    ...inputs,
    installation: { ...inputs.installation, ...change },
    warnings: [`${why}, so no surge is counted on`],
  });
  if (downIn !== undefined) return without(describeDown(downIn), { whyDown: describeDown(downIn) });
  if (installed) return inputs;
  const settings = { ...inputs.installation.settings, seesEvictions: false };
  return without(`a policy asks for surge, but the webhook ${EVICTION_WEBHOOK} was not found`, { settings });
}

export function isSurgePolicy(object: KubeObject): boolean {
  return (
    object.kind === CLUSTER_DISRUPTION_POLICY.kind && asksForSurge(compilePolicy(object, BEHAVIOURS, settingsFrom()))
  );
}

/** The flags add to what was read, as they do for a cluster. */
export function installationOf({ chaperone }: Reading, flags: Partial<InstallFlags>): Installation {
  const { excludeNamespace = [], poolLabel = [], excludeResource = [] } = flags;
  return {
    settings: {
      excludedNamespaces: new Set([...chaperone.excludedNamespaces, ...excludeNamespace]),
      poolLabels: poolLabel.length > 0 ? poolLabel : chaperone.poolLabels,
      allowedNodeLabels: [],
      seesEvictions: chaperone.evictions,
    },
    excludedKinds: EXCLUDABLE_KINDS.filter(
      (kind) => chaperone.excludedKinds.includes(kind) || excludeResource.includes(resourceOf(kind).plural),
    ),
  };
}
