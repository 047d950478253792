/** The scheduler's NodePorts filter: two pods on one node cannot use the same host port. */
import type { HostPort } from '../constraints.js';
import type { Filter } from './filter.js';

const ANY_ADDRESS = '0.0.0.0';

function clash(a: HostPort, b: HostPort): boolean {
  const sharesAddress = a.address === b.address || a.address === ANY_ADDRESS || b.address === ANY_ADDRESS;
  return a.port === b.port && a.protocol === b.protocol && sharesAddress;
}

/** Few pods have host ports, so this filter keeps no counts and scans the node's pods instead. */
export const HOST_PORTS: Filter = {
  testFor({ traits: { constraints } }) {
    if (constraints.hostPorts.length === 0) return undefined;
    return ({ pods }) => {
      for (const { state, traits } of pods) {
        const taken = traits.constraints.hostPorts.find((port) =>
          constraints.hostPorts.some((own) => clash(port, own)),
        );
        if (taken !== undefined && state !== 'Finished') return `with the host port ${taken.port} taken`;
      }
      return undefined;
    };
  },
  mayYield: (_pod, _node, victims) => victims.some(({ traits }) => traits.constraints.hostPorts.length > 0),
};
