/** Prometheus metrics. Every label has a small, fixed set of values, except `namespace`. */
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { WEBHOOKS, type Webhook } from '../model/webhook-paths.js';

export type AdmissionResult = 'allowed' | 'patched' | 'refused' | 'error' | 'invalid' | 'overloaded';

/**
 * What was wrong with a call's path: there was none, it was a plain route, no configuration names it, it belongs to a
 * webhook for other resources, or the configurations could not be read.
 */
const PATH_FAULTS = ['missing', 'plain', 'unknown', 'mismatched', 'unverified'] as const;
export type PathFault = (typeof PATH_FAULTS)[number];

/** Values that are read when Prometheus asks. */
export interface Gauges {
  ready(): boolean;
  leader(): boolean;
  plainRoutes(): number;
  conflicts(): number;
  problems(): Iterable<readonly [namespace: string, reason: string, objects: number]>;
  judged(): Iterable<readonly [namespace: string, objects: number]>;
  queueDepth(lane: 'urgent' | 'live' | 'backfill'): number;
  /** Seconds since each watch last heard from the API server. */
  staleness(): Iterable<readonly [resource: string, seconds: number]>;
  certificateExpiry(): Date | undefined;
}

export interface Metrics {
  readonly contentType: string;
  admitted(webhook: Webhook, result: AdmissionResult, seconds: number): void;
  callRefused(path: PathFault): void;
  edited(source: 'admission' | 'reconciler', count: number): void;
  reconcileFailed(): void;
  eventDropped(reason: 'backlog' | 'error'): void;
  activityEnded(name: string, result: string, seconds: number): void;
  render(): Promise<string>;
}

/** In seconds. They range from a review that is answered from the caches up to the webhook's timeout. */
const LATENCY_BUCKETS = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5];

/** In seconds, from a pod that starts at once up to an hour. */
const ACTIVITY_BUCKETS = [1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

export function createMetrics(
  gauges: Gauges,
  activities: readonly { name: string; results: readonly string[] }[] = [],
): Metrics {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  registerGauges(gauges, registry);

  const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers });
  const requests = counter('chaperone_admission_requests_total', 'Admission requests, by result.', 'webhook', 'result');
  const duration = new Histogram({
    name: 'chaperone_admission_duration_seconds',
    help: 'Time from the start of an admission request until its answer is ready.',
    labelNames: ['webhook'],
    buckets: LATENCY_BUCKETS,
    registers,
  });
  const refusedCalls = counter(
    'chaperone_refused_calls_total',
    'Calls to the webhook port that got no review, by what was wrong with their path.',
    'path',
  );
  const edits = counter(
    'chaperone_edits_total',
    'Labels, annotations, owner references and companions written or taken back.',
    'source',
  );
  const failures = counter('chaperone_reconcile_errors_total', 'Reconciles that failed and will be tried again.');
  const droppedEvents = counter(
    'chaperone_events_dropped_total',
    'Events that were not recorded, by reason.',
    'reason',
  );

  // A series that first appears at 1 shows no increase, so those that alerts watch start at 0.
  for (const webhook of WEBHOOKS) {
    requests.inc({ webhook, result: 'error' }, 0);
    requests.inc({ webhook, result: 'overloaded' }, 0);
    duration.zero({ webhook });
  }
  for (const path of PATH_FAULTS) refusedCalls.inc({ path }, 0);
  for (const source of ['admission', 'reconciler']) edits.inc({ source }, 0);
  for (const reason of ['backlog', 'error']) droppedEvents.inc({ reason }, 0);

  const byActivity = new Map(
    activities.map(({ name, results }) => {
      const total = counter(
        `chaperone_${name}s_total`,
        `Each ${name} that has ended, by result. Counted by the leader.`,
        'result',
      );
      for (const result of results) total.inc({ result }, 0);
      const help = `Time from the start of a ${name} to its end.`;
      const time = new Histogram({
        name: `chaperone_${name}_duration_seconds`,
        help,
        labelNames: ['result'],
        buckets: ACTIVITY_BUCKETS,
        registers,
      });
      return [name, { total, time }];
    }),
  );

  return {
    activityEnded(name, result, seconds) {
      byActivity.get(name)?.total.inc({ result });
      byActivity.get(name)?.time.observe({ result }, seconds);
    },
    contentType: registry.contentType,
    admitted(webhook, result, seconds) {
      requests.inc({ webhook, result });
      // A bad request can be sent slowly. Timing those would let its sender trigger the latency alert.
      if (result !== 'invalid' && result !== 'overloaded') duration.observe({ webhook }, seconds);
    },
    callRefused: (path) => refusedCalls.inc({ path }),
    edited: (source, count) => edits.inc({ source }, count),
    reconcileFailed: () => failures.inc(),
    eventDropped: (reason) => droppedEvents.inc({ reason }),
    render: () => registry.metrics(),
  };
}

function registerGauges(gauges: Gauges, registry: Registry): void {
  const gauge = (name: string, help: string, labelNames: string[], fill: (metric: Gauge) => void): Gauge =>
    new Gauge({
      name,
      help,
      labelNames,
      registers: [registry],
      collect() {
        this.reset();
        fill(this);
      },
    });
  gauge('chaperone_ready', '1 while /readyz answers 200.', [], (metric) => metric.set(Number(gauges.ready())));
  gauge('chaperone_leader', '1 on the replica that reconciles.', [], (metric) => metric.set(Number(gauges.leader())));
  gauge('chaperone_plain_routes', 'Plain routes at which any caller is answered.', [], (metric) =>
    metric.set(gauges.plainRoutes()),
  );
  gauge('chaperone_conflicts', 'Objects on which a policy cannot have its way. Counted by the leader.', [], (metric) =>
    metric.set(gauges.conflicts()),
  );
  gauge(
    'chaperone_problems',
    'Objects that have a problem, by their namespace and its reason. Counted by the leader.',
    ['namespace', 'reason'],
    (metric) => {
      for (const [namespace, reason, objects] of gauges.problems()) metric.set({ namespace, reason }, objects);
    },
  );
  gauge(
    'chaperone_judged_objects',
    'Objects that a requirement judges, by their namespace. Counted by the leader.',
    ['namespace'],
    (metric) => {
      for (const [namespace, objects] of gauges.judged()) metric.set({ namespace }, objects);
    },
  );
  gauge('chaperone_queue_depth', 'Objects waiting to be reconciled.', ['lane'], (metric) => {
    for (const lane of ['urgent', 'live', 'backfill'] as const) metric.set({ lane }, gauges.queueDepth(lane));
  });
  gauge(
    'chaperone_watch_staleness_seconds',
    'Time since a watch last heard from the API server.',
    ['resource'],
    (metric) => {
      for (const [resource, seconds] of gauges.staleness()) metric.set({ resource }, seconds);
    },
  );
  gauge('chaperone_certificate_expiry_timestamp_seconds', 'When the serving certificate expires.', [], (metric) =>
    metric.set((gauges.certificateExpiry()?.getTime() ?? 0) / 1000),
  );
}
