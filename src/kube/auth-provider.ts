/** The `auth-provider` entry of a kubeconfig's user. kubectl has kept only `oidc`. */
import { parseJson, valueAt } from '../model/json.js';
import type { UserEntry } from './kubeconfig.js';

/**
 * Returns the stored ID token. Refreshing it is left to kubectl: a refresh token may be good for only one use, so
 * whoever spends it must also rewrite the kubeconfig.
 */
export function authProviderToken({ name, config }: NonNullable<UserEntry['auth-provider']>): string {
  if (name !== 'oidc') {
    throw new Error(`auth-provider ${JSON.stringify(name)} is not supported: use a credential plugin (exec) instead`);
  }
  const token = config?.['id-token'];
  if (typeof token === 'string' && token !== '' && !hasExpired(token)) return token;
  throw new Error(
    'the OIDC id-token is missing or has expired. To refresh it, run "kubectl get --raw /version" ' +
      'with the same kubeconfig and context, then try again',
  );
}

function hasExpired(token: string): boolean {
  const expiry = valueAt(parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()), ['exp']);
  return typeof expiry === 'number' && expiry * 1000 <= Date.now();
}
