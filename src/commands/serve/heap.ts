import { setFlagsFromString } from 'node:v8';

const GROWTH_PERCENT = 10;

/**
 * V8 lets its heap grow to as much as four times what is live before it collects, and lists and sweeps make garbage
 * enough to get there. Reviews do not pay for this setting, since their garbage dies young. NODE_OPTIONS cannot hold it.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString(`--heap-growing-percent=${GROWTH_PERCENT}`);
}
