import { setFlagsFromString } from 'node:v8';

const V8_FLAGS = [
  // A list keeps many of the objects that it makes. V8 would conclude that the same code always makes lasting objects,
  // and put its later garbage straight into the old heap, which is costly to collect.
  '--no-allocation-site-pretenuring',
  // Little of the young heap survives a collection, so waking helper threads for one costs more than they save.
  '--no-parallel-scavenge',
];

/** Suits the garbage collector to a process that holds a whole cluster. NODE_OPTIONS cannot hold these flags. */
export function tuneGarbageCollector(heapGrowthPercent = 10): void {
  // V8 lets its heap grow to as much as four times what is live before it collects, and lists and sweeps make garbage
  // enough to get there. Reviews do not pay for this setting, since their garbage dies young.
  setFlagsFromString(`--heap-growing-percent=${heapGrowthPercent}`);
  for (const flag of V8_FLAGS) setFlagsFromString(flag);
}
