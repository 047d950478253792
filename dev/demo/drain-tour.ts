import { isReady } from '../../src/model/pods.js';
import {
  createNamespace,
  deployment,
  eventually,
  markChaperoneReady,
  outputOf,
  policy,
  runChaperone,
  startKubelet,
  waitReady,
  type ControlPlane,
} from '../control-plane/index.js';
import { command, heading, say, show } from './narrator.js';

const namespace = 'upgrade';
const POOL_LABEL = 'chaperone.dev/pool';
const [FIRST, SECOND] = ['worker-1', 'worker-2'];

/** Finds an upgrade that would never end, and then drains its node with no downtime. */
export async function tourDrain(plane: ControlPlane): Promise<void> {
  const { api } = plane;
  let fewestReady = Infinity;
  const ready = (): number => kubelet.pods(namespace).filter(isReady).length;
  const kubelet = await startKubelet(plane, {
    startMs: (pod) => (pod.metadata.namespace === namespace ? 1000 : Infinity),
    onChange: () => void (fewestReady = Math.min(fewestReady, ready())),
  });
  const upgradeCheck = async (): Promise<number | null> => {
    const args = ['upgrade-check', '-l', `${POOL_LABEL}=${namespace}`];
    command(`chaperone ${args.join(' ')}`);
    const { code, stdout } = await runChaperone([...args, '--kubeconfig', plane.kubeconfig]);
    say(stdout);
    return code;
  };

  try {
    heading('Before an upgrade: one replica, and a PodDisruptionBudget that pins it');
    await createNamespace(api, { name: namespace });
    // The taint keeps the other pods of the demo off these nodes.
    const addNode = (name: string): Promise<unknown> =>
      kubelet.addNode(name, { [POOL_LABEL]: namespace }, [{ key: namespace, effect: 'NoSchedule' }]);
    await addNode(FIRST);
    const cart = deployment(namespace, 'cart');
    cart.spec.template.spec.tolerations = [{ key: namespace, operator: 'Exists' }];
    await api.create(cart);
    const spec = { minAvailable: 1, selector: cart.spec.selector };
    const budget = await api.create({
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { namespace, name: 'cart' },
      spec,
    });
    await eventually(async () => (await api.get(budget)).status.currentHealthy === 1);
    await addNode(SECOND);
    show('exit code', await upgradeCheck(), 1);

    heading('Turn surge on, and drain the node');
    const rule = policy('ClusterDisruptionPolicy', namespace, {
      match: { kinds: ['Deployment'], namespaces: [namespace] },
      surge: {},
    });
    await waitReady(api, await api.create(rule));
    await markChaperoneReady(plane);
    show('exit code', await upgradeCheck(), 0);
    const { generation } = (await api.get(cart)).metadata;
    fewestReady = ready();
    command(`kubectl drain ${FIRST}`);
    const drained = await plane.kubectl(['drain', FIRST]);
    say(drained.stderr + outputOf(drained));
    show('the fewest Ready pods of cart at any moment', fewestReady, 1);
    show(
      'its pod is on',
      kubelet.pods(namespace).map((pod) => pod.spec.nodeName),
      [SECOND],
    );
    show("the Deployment's generation, as before", (await api.get(cart)).metadata.generation, generation);
    await api.delete(rule);
  } finally {
    kubelet.stop();
  }
}
