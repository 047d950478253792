/** A server whose every answer the test writes, for what a real API server cannot be made to say. */
import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import { KubeClient } from '../../src/kube/client.js';
import type { ApiResource } from '../../src/model/objects.js';
import { describeRequest, type SeenRequest } from './fault-proxy.js';

export const CONFIG_MAPS: ApiResource = {
  group: '',
  version: 'v1',
  kind: 'ConfigMap',
  plural: 'configmaps',
  namespaced: true,
};

export interface ScriptedServer {
  readonly url: string;
  readonly client: KubeClient;
  readonly requests: SeenRequest[];
  readonly connections: () => number;
}

/** `script` answers by returning JSON, or returns nothing and uses the response. It all ends with the test. */
export async function scriptedServer(
  script: (request: SeenRequest, response: ServerResponse, index: number) => unknown,
): Promise<ScriptedServer> {
  const requests: SeenRequest[] = [];
  let connections = 0;
  const server = createServer((incoming, response) => {
    const request = describeRequest(incoming);
    const body = script(request, response, requests.push(request) - 1);
    if (body !== undefined) response.end(JSON.stringify(body));
  }).on('connection', () => connections++);
  const url = `http://127.0.0.1:${await listenForTest(server)}`;
  return { url, client: anonymousClient(url), requests, connections: () => connections };
}

export function anonymousClient(server: string): KubeClient {
  const credentials = async () => ({ headers: {} });
  const client = new KubeClient({ server, namespace: undefined, credentials, forgetCredentials() {} });
  onTestFinished(() => client.close());
  return client;
}

/** Listens on loopback until the test ends, and gives the port. */
export async function listenForTest(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}
