/** What admission adds to a pod CREATE: one request at a time, on one connection to one real API server. */
import { createNamespace, installChaperone, startControlPlane, waitReady } from '../../dev/control-plane/index.js';
import { interleaved, median, percentile, type Figure, type Suite } from '../suite.js';
import { ADMISSION_POLICY_FLAGS, admissionPolicy, APPLY_CONFIGURATION, JSON_PATCH } from './admission-policy.js';
import { takeWebhooks, webhookCalls, withArm, type Arm, type Stage } from './arms.js';
import { startBareWebhook } from './bare-webhook.js';
import { startDirectReplica } from './direct-replica.js';
import { controlledPod, podPolicy, timeCreate, typicalPod } from './pods.js';

const FULL = { rounds: 7, pods: 150, firstWarmUp: 500, warmUp: 15 };
const QUICK = { rounds: 1, pods: 30, firstWarmUp: 10, warmUp: 5 };

const LABELS = {
  bare: 'a bare webhook',
  'bare-shipped': 'a bare webhook with our match conditions',
  chaperone: 'Chaperone',
  'no-controller': 'Chaperone for a pod with no controller',
  policy: 'MutatingAdmissionPolicy',
  'policy-json-patch': 'MutatingAdmissionPolicy as a JSONPatch',
};
type Name = keyof typeof LABELS;
/** Milliseconds, by round. */
type Samples = Record<Name | 'none', number[][]>;

export const run: Suite = async ({ quick, progress }) => {
  const size = quick ? QUICK : FULL;
  const plane = await startControlPlane({ controllers: false, audit: false, apiServerFlags: ADMISSION_POLICY_FLAGS });
  let chaperone, bare;
  try {
    const { api } = plane;
    chaperone = await installChaperone(plane);
    const replica = await startDirectReplica(plane, chaperone);
    // Pods that get no ledger go where no policy of ours applies, or the reconciler would patch them.
    const [namespace, elsewhere] = [await createNamespace(api), await createNamespace(api)];
    await waitReady(api, await api.create(podPolicy(namespace)));
    const [pod, podElsewhere] = [await controlledPod(api, namespace), await controlledPod(api, elsewhere)];
    const stage = { api, replica, probe: typicalPod(namespace) };
    await timePods(stage, { editor: 'chaperone', pod }, size.firstWarmUp);
    bare = await startBareWebhook(plane, chaperone, pod);
    const { mutating, validating } = await takeWebhooks(stage);
    const bareAlone: Arm = { editor: 'bare-webhook', pod, registration: [bare.inPlaceOf(mutating)] };
    await withArm(stage, bareAlone, () => timePods(stage, bareAlone, size.firstWarmUp));

    const contender = (label: string, arm: Arm) => () =>
      withArm(stage, arm, async () => {
        const samples = (await timePods(stage, arm, size.warmUp + size.pods)).slice(size.warmUp);
        progress(`${label}: p50 ${median(samples).toFixed(2)} ms`);
        return samples;
      });
    const inApiServer = (name: Name, mutation: unknown) =>
      contender(LABELS[name], {
        editor: 'api-server',
        pod: podElsewhere,
        registration: admissionPolicy(name, mutation),
      });
    const shipped: Arm = { editor: 'chaperone', pod, registration: [mutating, validating] };
    const samples = await interleaved(size.rounds, {
      none: contender('no admission', { editor: 'nobody', pod: podElsewhere, registration: [] }),
      // No match condition of the mutating configuration applies to a pod CREATE. One of the validating one does.
      bare: contender(LABELS.bare, bareAlone),
      'bare-shipped': contender(LABELS['bare-shipped'], {
        ...bareAlone,
        registration: [...bareAlone.registration, validating],
      }),
      chaperone: contender(LABELS.chaperone, shipped),
      'no-controller': contender(LABELS['no-controller'], { ...shipped, pod: stage.probe }),
      policy: inApiServer('policy', APPLY_CONFIGURATION),
      'policy-json-patch': inApiServer('policy-json-patch', JSON_PATCH),
    });
    return figuresOf(samples);
  } finally {
    await bare?.stop();
    await chaperone?.close();
    await plane.stop();
  }
};

async function timePods(
  { api, replica }: Stage,
  { editor, pod }: Pick<Arm, 'editor' | 'pod'>,
  count: number,
): Promise<number[]> {
  const before = await webhookCalls(replica);
  const samples = [];
  while (samples.length < count) samples.push(await timeCreate(api, pod, editor));
  const calls = (await webhookCalls(replica)) - before;
  if (editor === 'chaperone' ? calls < count : calls > 0) {
    throw new Error(`${count} pods that ${editor} should edit made ${calls} webhook calls`);
  }
  return samples;
}

function figuresOf(samples: Samples): Figure[] {
  // A p50 is set against that of its own round, which cancels drift. A p99 needs the samples of all rounds.
  const addedP50 = (name: Name): number =>
    median(samples[name].map((round, i) => median(round) - median(samples.none[i] ?? [])));
  const p99 = (name: keyof Samples): number => percentile(samples[name].flat(), 0.99);
  const ms = (id: string, label: string, value: number): Figure => ({ id: `latency.${id}`, label, value, unit: 'ms' });
  const ratioTo = (name: Name): Figure => ({
    id: `latency.ratio-to-${name}`,
    label: `Chaperone's added p50 over that of ${LABELS[name]}`,
    // Noise can put a peer below the baseline, and a negative ratio must not pass for a win.
    value: addedP50(name) > 0 ? addedP50('chaperone') / addedP50(name) : Infinity,
    unit: 'times',
  });
  return [
    ms('none.p50', 'Pod CREATE with no admission, p50', median(samples.none.map(median))),
    ms('none.p99', 'Pod CREATE with no admission, p99', p99('none')),
    ...(Object.keys(LABELS) as Name[]).flatMap((name) => [
      ms(`${name}.added-p50`, `Added by ${LABELS[name]}, p50`, addedP50(name)),
      ms(`${name}.added-p99`, `Added by ${LABELS[name]}, p99`, p99(name) - p99('none')),
    ]),
    { ...ratioTo('policy'), target: { atMost: 1 } },
    { ...ratioTo('policy-json-patch'), target: { atMost: 1 } },
    ratioTo('bare-shipped'),
  ];
}
