import { InputError, messageOf } from '../model/errors.js';
import { credentialSource, type Credentials } from './credentials.js';
import { oneLine } from './errors.js';
import { resolveContext, type ContextOptions } from './kubeconfig.js';

/** Where an API server is, and who we are to it. */
export interface Connection {
  /** The server's URL, with its path prefix if it has one, and no trailing slash. */
  readonly server: string;
  readonly contextName?: string | undefined;
  /** The context's namespace, or in a cluster the pod's. */
  readonly namespace: string | undefined;
  /** Cheap enough to call for each request. */
  credentials(): Promise<Credentials>;
  /** Makes the next call of `credentials` go back to the source. */
  forgetCredentials(): void;
}

/** The kubelet replaces a token at least two minutes before it expires. */
const CREDENTIALS_TTL_MS = 60_000;

/** Reads the configuration and the first credentials, but does not call the server. Faults are `InputError`s. */
export async function connect(options: ContextOptions): Promise<Connection> {
  const context = await resolveContext(options);
  const { server } = context.cluster;
  const read = credentialSource(context);
  let cached: { readonly value: Promise<Credentials>; readonly until: number } | undefined;

  function credentials(): Promise<Credentials> {
    if (cached === undefined || performance.now() >= cached.until) {
      const value = read().catch((error: unknown) => {
        cached = undefined;
        throw new InputError(oneLine(`cannot load the credentials for ${server}: ${messageOf(error)}`));
      });
      cached = { value, until: performance.now() + CREDENTIALS_TTL_MS };
    }
    return cached.value;
  }

  await credentials();
  return {
    server,
    contextName: context.name,
    namespace: context.namespace,
    credentials,
    forgetCredentials: () => (cached = undefined),
  };
}
