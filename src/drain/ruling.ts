/** What an operator does about a budget of its own that holds a pod. */
export interface Ruling {
  readonly state: 'lifts' | 'blocks' | 'unknown';
  /** What the operator does, or why it cannot. */
  readonly why: string;
  /** Advice in words and never a command, since the operator would revert any change to its budget. */
  readonly fix: string;
}

export function lifts(why: string): Ruling {
  return { state: 'lifts', why, fix: 'none is needed' };
}

export function blocks(why: string, fix: string): Ruling {
  return { state: 'blocks', why, fix };
}

export function notKnown(why: string): Ruling {
  return {
    state: 'unknown',
    why,
    fix: "do not edit the budget: see in the operator's docs how it prepares for a drain",
  };
}

export const NEEDS_CORDON = blocks(
  'acts only on a cordon, and Karpenter only taints the node',
  'cordon the node yourself before Karpenter replaces it',
);
