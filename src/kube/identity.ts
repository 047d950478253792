import { parseJson, valueAt } from '../model/json.js';
import type { KubeClient } from './client.js';
import type { Connection } from './connection.js';

/**
 * Who the API server takes us for, so that the webhook can recognise the reconciler's writes. It rejects if the server
 * cannot be reached or does not accept the credentials.
 */
export async function whoAmI(connection: Connection, client: KubeClient, timeoutMs: number): Promise<string> {
  const { headers } = await connection.credentials();
  const account = headers['Impersonate-User'] ? undefined : serviceAccountIn(String(headers.Authorization));
  if (account !== undefined) {
    // The token names the user, so a read is enough to check it. A SelfSubjectReview would be audited as a write.
    await client.request('GET', '/api', { timeoutMs });
    return account;
  }
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const answer = await client.request('POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', { body, timeoutMs });
  const username = valueAt(answer, ['status', 'userInfo', 'username']);
  if (typeof username !== 'string') throw new Error('the API server did not say which user Chaperone is');
  return username;
}

/** A ServiceAccount's token is a JWT whose subject is its user name. */
function serviceAccountIn(authorization: string): string | undefined {
  const claims = parseJson(Buffer.from(authorization.split('.')[1] ?? '', 'base64url').toString());
  const subject = valueAt(claims, ['sub']);
  const isBound = valueAt(claims, ['kubernetes.io']) !== undefined;
  return isBound && typeof subject === 'string' && subject.startsWith('system:serviceaccount:') ? subject : undefined;
}
