/** The ways in which kubectl lets a user name an object. */
import type { KubeClient } from '../../kube/client.js';
import { discover, type DiscoveredResource } from '../../kube/discovery.js';
import { InputError } from '../../model/errors.js';
import { objectNameFault, quote } from '../../model/syntax.js';

export function splitArguments(first: string, second: string | undefined): { type: string; name: string } {
  const [type = '', name, ...rest] = [...first.split('/'), ...(second === undefined ? [] : [second])];
  if (type === '' || name === undefined || rest.length > 0) {
    throw new InputError('name one object, as KIND/NAME or KIND NAME, such as deploy/web');
  }
  const fault = objectNameFault(name);
  if (fault !== undefined) throw new InputError(`${quote(name)}: ${fault}`);
  return { type, name };
}

/**
 * Returns the resource that `type` names, and any others that it could also mean. As in kubectl, a full name beats a
 * short one, and then the first group in discovery wins.
 */
export async function resolveType(
  client: KubeClient,
  type: string,
): Promise<{ resource: DiscoveredResource; rivals: DiscoveredResource[] }> {
  const unavailable = new Set<string>();
  const served = await discover(client, { onUnavailable: (group) => unavailable.add(group) });
  const [word = '', ...parts] = type.toLowerCase().split('.');
  // Every version serves the same objects, so the one in `deployments.v1.apps` does not matter.
  const hasVersion = /^v\d+(?:(?:alpha|beta)\d+)?$/.test(parts[0] ?? '');
  const groups = [parts.join('.'), ...(hasVersion ? [parts.slice(1).join('.')] : [])];
  const exact = served.filter(({ group }) => parts.length === 0 || groups.includes(group));
  const byPrefix = served.filter(({ group }) => groups.some((start) => start !== '' && group.startsWith(start)));

  for (const candidates of [exact, byPrefix]) {
    const named = candidates.filter(({ kind, plural, singular }) =>
      [kind.toLowerCase(), plural, singular].includes(word),
    );
    const [resource, ...rivals] =
      named.length > 0 ? named : candidates.filter(({ shortNames }) => shortNames.includes(word));
    if (resource !== undefined) return { resource, rivals };
  }
  const unless = `, unless it is in ${[...unavailable].join(' or ')}, which did not answer`;
  throw new InputError(`the server has no resource type ${quote(type)}${unavailable.size > 0 ? unless : ''}`);
}
