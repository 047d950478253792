/**
 * The reconciler beside a bare loop that sends the same PATCHes under the same identity, through the same webhooks.
 * Each pass adds one more label to the same objects. They grow, so the order is ours, bare, bare, ours.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { bodyOf, createNamespace, eventually, waitReady, type Json } from '../../dev/control-plane/index.js';
import { FIELD_MANAGER, LEDGER_ANNOTATION } from '../../src/model/names.js';
import { podPolicy, timeCreate, typicalPod } from '../latency/pods.js';
import { interleaved, median, percentile, type Figure, type SuiteOptions } from '../suite.js';
import { inParallel } from './in-parallel.js';
import { configMapWrites, labelPolicy, restartAsFollower, restartAsLeader, type Stage } from './stage.js';

const SAMPLE_INTERVAL_MS = 100;
const PATCH_HEADERS = {
  'content-type': 'application/merge-patch+json',
  accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1',
};

interface Pass {
  readonly seconds: number;
  readonly writes: number;
  /** The milliseconds that dry-run pod CREATEs took meanwhile. */
  readonly admissions: readonly number[];
}

/** Does what is off the clock, and gives the work to time. */
type Prepare = (stage: Stage, label: string) => Promise<() => Promise<unknown>>;

export async function measureRate(stage: Stage, { quick, progress }: SuiteOptions): Promise<Figure[]> {
  const { api } = stage.plane;
  const pod = typicalPod(await createNamespace(api));
  await waitReady(api, await api.create(podPolicy(pod.metadata.namespace)));

  let passes = 0;
  const contender = (name: string, prepare: Prepare) => async (): Promise<Pass> => {
    const label = `pass-${++passes}`;
    const pass = await timePass(stage, pod, await prepare(stage, label));
    await assertLabelled(stage, label);
    progress(`${name}: ${pass.writes} writes in ${pass.seconds.toFixed(1)} s`);
    return pass;
  };
  const { ours, bare } = await interleaved(quick ? 1 : 2, {
    ours: contender('Chaperone', prepareReconciler),
    bare: contender('bare loop', prepareBareLoop),
  });
  if (bare.some(({ writes }) => writes !== stage.objects)) throw new Error('the bare loop was not the only writer');
  return figuresOf(stage.objects, ours, bare);
}

const prepareReconciler: Prepare = async (stage, label) => {
  const { api } = stage.plane;
  await restartAsLeader(stage, ['--write-rate=0']);
  return async () =>
    waitReady(api, await api.create(labelPolicy(stage, label)), { timeoutMs: 600_000, intervalMs: 100 });
};

const prepareBareLoop: Prepare = async (stage, label) => {
  const { api } = stage.plane;
  const { namespace, authorization } = stage;
  await restartAsFollower(stage);
  await api.create(labelPolicy(stage, label));
  const objects = await api.list('ConfigMap', { namespace });
  // The objects are alike, so a dry run on one gives the ledger for all.
  const edits = await eventually(async () => {
    const { labels, annotations } = (await api.patch(objects[0], {}, { dryRun: true })).metadata;
    return labels?.[label] !== undefined && { labels: { [label]: labels[label] }, annotations };
  });
  const client = api.raw.with({ authorization });
  return () =>
    inParallel(objects, async ({ metadata: { name, resourceVersion } }) => {
      const path = `/api/v1/namespaces/${namespace}/configmaps/${name}?fieldManager=${FIELD_MANAGER}`;
      bodyOf(await client.send('PATCH', path, { metadata: { ...edits, resourceVersion } }, PATCH_HEADERS));
    });
};

async function timePass(stage: Stage, pod: Json, work: () => Promise<unknown>): Promise<Pass> {
  const admit = (): Promise<number> => timeCreate(stage.plane.api, pod, 'chaperone', { dryRun: true });
  await admit();
  const before = await configMapWrites(stage);
  const admissions: number[] = [];
  const start = performance.now();
  let seconds = 0;
  async function sampleAdmission(): Promise<void> {
    while (seconds === 0) {
      admissions.push(await admit());
      await sleep(SAMPLE_INTERVAL_MS);
    }
  }
  await Promise.all([work().finally(() => (seconds = (performance.now() - start) / 1000)), sampleAdmission()]);
  return { seconds, admissions, writes: (await configMapWrites(stage)) - before };
}

async function assertLabelled({ plane, namespace, objects }: Stage, label: string): Promise<void> {
  const labelled = await plane.api.list('ConfigMap', { namespace, labelSelector: `${label}=done` });
  const { length } = labelled.filter(({ metadata }) => metadata.annotations?.[LEDGER_ANNOTATION]?.includes(label));
  if (length !== objects) throw new Error(`${length} of ${objects} ConfigMaps have the label ${label} and its ledger`);
}

function figuresOf(objects: number, ours: readonly Pass[], bare: readonly Pass[]): Figure[] {
  const perObject = (passes: readonly Pass[], field: 'seconds' | 'writes'): number =>
    passes.reduce((sum, pass) => sum + pass[field], 0) / (objects * passes.length);
  const armFigures = (id: string, name: string, passes: readonly Pass[]): Figure[] => {
    const admissions = passes.flatMap((pass) => pass.admissions);
    const label = `Dry-run pod CREATE during ${name}`;
    return [
      {
        id: `backfill.${id}.rate`,
        label: `Rate of ${name}`,
        value: 1 / perObject(passes, 'seconds'),
        unit: 'objects/s',
      },
      { id: `backfill.${id}.admission-p50`, label: `${label}, p50`, value: median(admissions), unit: 'ms' },
      { id: `backfill.${id}.admission-p99`, label: `${label}, p99`, value: percentile(admissions, 0.99), unit: 'ms' },
    ];
  };
  return [
    ...armFigures('chaperone', 'the backfill', ours),
    ...armFigures('bare', 'the bare loop', bare),
    {
      id: 'backfill.share-of-bare',
      label: `Backfill of ${objects.toLocaleString('en')} ConfigMaps beside the bare loop`,
      value: (100 * perObject(bare, 'seconds')) / perObject(ours, 'seconds'),
      unit: '%',
      target: { atLeast: 90 },
    },
    {
      id: 'backfill.writes-per-object',
      label: 'Writes for each object',
      value: perObject(ours, 'writes'),
      unit: 'writes',
      target: { atMost: 1 },
    },
  ];
}
