import { createServer, type Server } from 'node:http';
import express from 'express';
import type { Metrics } from '../metrics/metrics.js';

/**
 * Serves probes and metrics over plain HTTP. `whyUnready` returns the reason, or undefined when the replica is ready.
 */
export function createOpsServer(metrics: Metrics, whyUnready: () => string | undefined): Server {
  const app = express().disable('x-powered-by').disable('etag');
  app.get('/healthz', (_request, response) => void response.type('text').send('ok\n'));
  app.get('/readyz', (_request, response) => {
    const why = whyUnready();
    response
      .status(why === undefined ? 200 : 503)
      .type('text')
      .send(`${why ?? 'ok'}\n`);
  });
  app.get(
    '/metrics',
    async (_request, response) => void response.type(metrics.contentType).send(await metrics.render()),
  );
  app.use(
    (_request, response) =>
      void response.status(404).type('text').send('the routes are /healthz, /readyz and /metrics\n'),
  );
  return createServer({ headersTimeout: 10_000, requestTimeout: 10_000, connectionsCheckingInterval: 1000 }, app);
}
