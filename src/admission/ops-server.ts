import { createServer, type Server } from 'node:http';
import express from 'express';
import type { Metrics } from '../metrics/metrics.js';

/**
 * Serves probes and metrics over plain HTTP. `whyUnready` returns the reason, or undefined when the replica is ready.
 */
export function createOpsServer(metrics: Metrics, whyUnready: () => string | undefined): Server {
  const app = express().disable('x-powered-by').disable('etag');
  app.get('/healthz', (_request, response) => sendLine(response, 200, 'ok'));
  app.get('/readyz', (_request, response) => {
    const why = whyUnready();
    sendLine(response, why === undefined ? 200 : 503, why ?? 'ok');
  });
  app.get('/metrics', async (_request, response) => response.type(metrics.contentType).send(await metrics.render()));
  app.use((_request, response) => sendLine(response, 404, 'the routes are /healthz, /readyz and /metrics'));
  return createServer({ headersTimeout: 10_000, requestTimeout: 10_000, connectionsCheckingInterval: 1000 }, app);
}

function sendLine(response: express.Response, status: number, line: string): void {
  response.status(status).type('text').send(`${line}\n`);
}
