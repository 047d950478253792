import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../model/errors.js';

/** Resolves with the port, which the system picks when asked for 0. */
export async function listen(server: Server, host: string | undefined, port: number): Promise<number> {
  try {
    await once(server.listen({ host, port }), 'listening');
  } catch (error) {
    const why = (error as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    const where = host === undefined ? '' : ` of ${host}`;
    throw new Error(`cannot listen on port ${port}${where}: ${why}`, { cause: error });
  }
  return (server.address() as AddressInfo).port;
}

const DRAIN_TIMEOUT_MS = 10_000;

/** Takes no new connection, and waits for the requests in hand. */
export async function drain(server: Server): Promise<void> {
  if (!server.listening) return;
  const timer = setTimeout(() => server.closeAllConnections(), DRAIN_TIMEOUT_MS);
  await new Promise((resolve) => server.close(resolve));
  clearTimeout(timer);
}
