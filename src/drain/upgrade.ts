/** The order in which each platform adds, cordons, drains and removes the nodes of a pool, by its own docs. */
import { own } from '../model/json.js';
import { addTo } from '../model/multimap.js';
import { podsIn, type Amount } from './budget.js';
import type { Node } from './members.js';
import { ZONE_LABEL } from './node.js';
import type { Platform } from './platforms.js';

/** How many nodes are added ahead, and how many may be missing. Each is a number or a percentage of the pool. */
export interface Pace {
  readonly maxSurge?: Amount | undefined;
  readonly maxUnavailable?: Amount | undefined;
}

export interface Steps {
  add(sibling: Node): Node;
  cordon(nodes: readonly Node[]): void;
  /** One round: cordons the nodes, and drains them at once. */
  drain(nodes: readonly Node[]): void;
  remove(node: Node): void;
  uncordon(node: Node): void;
}

const DEFAULT_PACE: Readonly<Record<Platform, Required<Pace>>> = {
  none: { maxSurge: 0, maxUnavailable: 1 },
  gke: { maxSurge: 1, maxUnavailable: 0 },
  aks: { maxSurge: 1, maxUnavailable: 0 },
  eks: { maxSurge: 0, maxUnavailable: 1 },
  karpenter: { maxSurge: 0, maxUnavailable: '10%' },
};

/** `nodes` are in the order in which they are to be drained, as far as the platform leaves that open. */
export function upgradePool(nodes: readonly Node[], platform: Platform, pace: Pace, steps: Steps): void {
  const defaults = DEFAULT_PACE[platform];
  const surge = podsIn(pace.maxSurge ?? defaults.maxSurge ?? 0, nodes.length);
  // With no platform, a user who sets `maxSurge` wants spare nodes instead of missing ones, so none is unavailable.
  const usual = platform === 'none' && surge > 0 ? 0 : defaults.maxUnavailable;
  const unavailable = podsIn(pace.maxUnavailable ?? usual ?? 0, nodes.length);
  const atOnce = Math.max(1, surge + unavailable);
  if (platform === 'eks') return upgradeEks(nodes, surge, Math.max(1, unavailable), steps);
  if (platform === 'aks') return upgradeAks(nodes, surge, atOnce, steps);
  for (const group of platform === 'gke' ? byZone(nodes) : [nodes]) {
    for (const round of inRounds(group, atOnce)) {
      for (const node of round.slice(0, surge)) steps.add(node);
      steps.drain(round);
      for (const [index, node] of round.entries()) {
        const comesBack = index >= surge;
        if (comesBack && platform === 'none') steps.uncordon(node);
        else steps.remove(node);
        // GKE recreates the node. Karpenter does not: it adds nodes only when pods need them.
        if (comesBack && platform === 'gke') steps.add(node);
      }
    }
  }
}

/**
 * EKS first adds at least one new node in each zone, and cordons every old node. It then replaces each node that it
 * removes, except those whose replacement it added at the start.
 */
function upgradeEks(nodes: readonly Node[], surge: number, atOnce: number, steps: Steps): void {
  const ahead = new Set(byZone(nodes).flatMap((zone) => zone.slice(-1)));
  for (const node of nodes.toReversed()) if (ahead.size < Math.max(surge, atOnce)) ahead.add(node);
  for (const node of ahead) steps.add(node);
  steps.cordon(nodes);
  for (const round of inRounds(nodes, atOnce)) {
    steps.drain(round);
    for (const node of round) {
      steps.remove(node);
      if (!ahead.has(node)) steps.add(node);
    }
  }
}

/**
 * AKS adds spare nodes, then drains and reimages each old node, which takes the pods of the next. A spare may be in
 * another zone than the first node drained, so that worst case is assumed.
 */
function upgradeAks(nodes: readonly Node[], surge: number, atOnce: number, steps: Steps): void {
  const elsewhere = byZone(nodes).slice(1).flat();
  const spares = [...elsewhere, ...nodes].slice(0, surge).map((node) => steps.add(node));
  for (const round of inRounds(nodes, atOnce)) {
    steps.drain(round);
    for (const node of round) steps.uncordon(node);
  }
  if (spares.length > 0) steps.drain(spares);
  for (const node of spares) steps.remove(node);
}

function byZone(nodes: readonly Node[]): Node[][] {
  const zones = new Map<string | undefined, Node[]>();
  for (const node of nodes) addTo(zones, own(node.labels, ZONE_LABEL), node);
  return [...zones.values()];
}

function inRounds(nodes: readonly Node[], size: number): Node[][] {
  return Array.from({ length: Math.ceil(nodes.length / size) }, (_, round) =>
    nodes.slice(round * size, (round + 1) * size),
  );
}
