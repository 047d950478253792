/** Draws a small cluster with everything that decides a pod's place. Few values are used, so that they often collide. */
import { Random } from '../../dev/soak/random.js';
import { KUBERNETES_MINOR, type Json } from './cluster.js';

const [HOSTNAME, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
const OLD_ZONE = 'failure-domain.beta.kubernetes.io/zone';
const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const ZONES = ['a', 'b', 'c'];
const APPS = ['web', 'db', 'cache'];
const GPU = 'example.com/gpu';
const CLAIMS = 4;
const DRIVERS = ['disk.example.com', 'ebs.csi.aws.com'];

/** The model follows the scheduler of 1.34. What an older scheduler treats differently is not drawn for it. */
export const IS_OLDER_SCHEDULER = KUBERNETES_MINOR < 34;

const named = (apiVersion: string, kind: string, metadata: Json, rest: Json = {}): Json => ({
  apiVersion,
  kind,
  metadata,
  ...rest,
});

/** The objects that the pods of every cluster refer to. */
export const CLASSES = [
  named('scheduling.k8s.io/v1', 'PriorityClass', { name: 'low' }, { value: -10 }),
  named('scheduling.k8s.io/v1', 'PriorityClass', { name: 'high' }, { value: 1000 }),
  named('scheduling.k8s.io/v1', 'PriorityClass', { name: 'polite' }, { value: 2000, preemptionPolicy: 'Never' }),
  named(
    'node.k8s.io/v1',
    'RuntimeClass',
    { name: 'vm' },
    { handler: 'vm', overhead: { podFixed: { cpu: '250m', memory: '128Mi' } } },
  ),
];

export class RandomPlacement {
  readonly random: Random;
  readonly namespaces: string[];
  readonly nodes: string[];

  constructor(seed: number, index: number) {
    this.random = new Random(seed, `placement-${index}`);
    this.namespaces = ['shop', 'bank', 'mail'].map((name) => `${name}-${index}`);
    this.nodes = Array.from({ length: this.random.between(3, 8) }, (_, each) => `n${each}`);
  }

  namespace(name: string): Json {
    return named('v1', 'Namespace', { name, labels: { team: this.random.pick(['red', 'blue']) } });
  }

  node(name: string): Json {
    const { random } = this;
    const labels = {
      [HOSTNAME]: name,
      [ZONE]: random.oneIn(8) ? undefined : random.pick(ZONES),
      [OLD_ZONE]: this.oneIn(8, () => random.pick(ZONES)),
      disk: random.pick(['ssd', 'hdd', '', undefined]),
      generation: random.pick(['3', '5', '07', 'new', undefined]),
    };
    const taints = ['dedicated', 'spot']
      .filter(() => random.oneIn(6))
      .map((key) => ({ key, value: random.pick(['x', 'y', undefined]), effect: this.effect() }));
    const unschedulable = random.oneIn(6);
    const allocatable = {
      cpu: random.pick(['2', '3500m', '4', '8']),
      memory: random.pick(['2Gi', '4G', '8Gi']),
      pods: random.pick(['4', '110', '110', '110']),
      'ephemeral-storage': random.pick(['2Gi', '10Gi', undefined]),
      [GPU]: random.pick(['1', '2', undefined]),
    };
    // The node lifecycle controller, which does not run here, gives a cordoned node its taint.
    const spec = { unschedulable, taints: unschedulable ? [...taints, CORDON] : taints };
    return named('v1', 'Node', { name, labels }, { spec, status: { capacity: allocatable, allocatable } });
  }

  /** The limits are so low that a few pods reach them. */
  csiNode(name: string): Json {
    const { random } = this;
    const drivers = DRIVERS.filter(() => !random.oneIn(6)).map((driver) => ({
      name: driver,
      nodeID: name,
      allocatable: random.oneIn(6) ? undefined : { count: random.pick([0, 1, 1, 2, 2, 3]) },
    }));
    // The scheduler counts an in-tree volume only on a node whose kubelet has announced the migration.
    const annotations = { 'storage.alpha.kubernetes.io/migrated-plugins': 'kubernetes.io/aws-ebs' };
    return named('storage.k8s.io/v1', 'CSINode', { name, annotations }, { spec: { drivers } });
  }

  /** Bound claims, each with its volume. */
  storage(namespace: string): Json[] {
    const { random } = this;
    return Array.from({ length: CLAIMS }, (_, index) => {
      const [claim, name] = [`data-${index}`, `${namespace}-${index}`];
      const [accessModes, size] = [['ReadWriteOnce'], { storage: '1Gi' }];
      const labels = this.oneIn(2, () => ({ [random.pick([ZONE, OLD_ZONE])]: random.pick([...ZONES, 'a__b']) }));
      const nodeAffinity = this.oneIn(2, () => ({ required: this.volumeNodeSelector() }));
      // The scheduler rewrites the topology of an in-tree volume for its CSI driver, so these have none.
      const source =
        labels || nodeAffinity
          ? { csi: { driver: random.pick(DRIVERS), volumeHandle: name } }
          : { awsElasticBlockStore: { volumeID: `vol-${name}` } };
      const volume = {
        accessModes,
        capacity: size,
        ...source,
        claimRef: { namespace, name: claim },
        nodeAffinity,
      };
      const annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
      const spec = { accessModes, resources: { requests: size }, volumeName: name };
      return [
        named('v1', 'PersistentVolume', { name, labels }, { spec: volume }),
        named('v1', 'PersistentVolumeClaim', { name: claim, namespace, annotations }, { spec }),
      ];
    }).flat();
  }

  quota(namespace: string, name: string): Json {
    const { random } = this;
    const scope = random.pick([
      'Terminating',
      'NotTerminating',
      'BestEffort',
      'NotBestEffort',
      'CrossNamespacePodAffinity',
    ]);
    const operator = random.pick(['In', 'NotIn', 'Exists', 'DoesNotExist']);
    const byClass = {
      scopeName: 'PriorityClass',
      operator,
      values: operator.endsWith('In') ? ['high', 'low'] : undefined,
    };
    const scoping: Json = random.pick([
      {},
      {},
      { scopes: [scope] },
      { scopeSelector: { matchExpressions: [byClass] } },
    ]);
    const count = { [random.pick(['pods', 'count/pods'])]: String(random.between(0, scoping.scopes ? 8 : 40)) };
    const amounts = [
      { [random.pick(['cpu', 'requests.cpu', 'limits.cpu'])]: `${random.between(1, 40) * 500}m` },
      { [random.pick(['memory', 'requests.memory', 'limits.memory'])]: `${random.between(1, 40) * 512}Mi` },
      { [random.pick([`requests.${GPU}`, `limits.${GPU}`, GPU])]: String(random.between(0, 4)) },
    ];
    const storage = { [random.pick(['ephemeral-storage', 'requests.ephemeral-storage'])]: `${random.between(0, 6)}Gi` };
    // The API server allows a scope only with resources that it can apply to.
    const choices = [count, ...(scoping.scopes?.[0] === 'BestEffort' ? [] : amounts)];
    const hard = random.pick(scoping.scopes || scoping.scopeSelector ? choices : [...choices, storage]);
    return named('v1', 'ResourceQuota', { namespace, name }, { spec: { hard, ...scoping } });
  }

  /** A pod with a node is put there whatever it asks for, as labels and limits may have changed since it came. */
  pod(name: string, nodeName?: string): Json {
    const { random } = this;
    const labels = { app: random.pick(APPS), version: random.pick(['1', '2', undefined]) };
    const containers = this.some(2, (index) => this.container(`app-${index}`));
    const initContainers = this.oneIn(3, () =>
      this.some(3, (index) => ({ ...this.container(`init-${index}`), restartPolicy: this.oneIn(2, () => 'Always') })),
    );
    const port = this.oneIn(4, () => ({
      containerPort: 80,
      hostPort: random.pick([80, 80, 443]),
      protocol: random.pick(['TCP', 'TCP', 'UDP']),
      hostIP: random.pick(['127.0.0.1', '127.0.0.2', '0.0.0.0', undefined]),
    }));
    const listener = port && random.pick([...containers, ...(initContainers ?? [])]);
    // The scheduler of 1.30 ignores the host ports of a sidecar.
    if (listener && !(IS_OLDER_SCHEDULER && listener.restartPolicy)) listener.ports = [port];
    const terms = (chance: number): Json =>
      this.oneIn(chance, () =>
        random.oneIn(6)
          ? { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: this.affinityTerm() }] }
          : { requiredDuringSchedulingIgnoredDuringExecution: this.some(2, () => this.affinityTerm()) },
      );
    const spec = {
      nodeName,
      containers,
      initContainers,
      resources: this.podResources([...containers, ...(initContainers ?? [])]),
      runtimeClassName: this.oneIn(6, () => 'vm'),
      priorityClassName: random.pick(['low', 'high', 'high', 'polite', undefined, undefined]),
      activeDeadlineSeconds: this.oneIn(5, () => 3600),
      tolerations: this.oneIn(2, () => this.some(3, () => this.toleration())),
      nodeSelector: this.oneIn(8, () => random.pick<Json>([{ disk: 'ssd' }, { disk: '' }, { [ZONE]: 'a' }])),
      affinity: {
        nodeAffinity: this.oneIn(4, () => ({ requiredDuringSchedulingIgnoredDuringExecution: this.nodeSelector() })),
        podAffinity: terms(5),
        podAntiAffinity: terms(nodeName ? 10 : 5),
      },
      topologySpreadConstraints: this.oneIn(2, () => {
        const keys = random.shuffle([ZONE, HOSTNAME, 'disk']);
        return this.some(2, (index) => this.spread(keys[index]));
      }),
      volumes: this.oneIn(nodeName ? 2 : 3, () =>
        this.some(2, (index) => ({
          name: `volume-${index}`,
          ...(random.oneIn(5)
            ? { awsElasticBlockStore: { volumeID: `vol-${name}-${index}` } }
            : { persistentVolumeClaim: { claimName: `data-${random.between(0, CLAIMS - 1)}` } }),
        })),
      ),
    };
    // Most pods share a namespace, so that they see each other.
    const namespace = random.oneIn(2) ? random.pick(this.namespaces) : this.namespaces[0];
    return named('v1', 'Pod', { name, namespace, labels }, { spec });
  }

  private container(name: string): Json {
    const { random } = this;
    if (random.oneIn(4)) return { name, image: 'app' };
    const requests = {
      cpu: random.pick(['0', '100m', '0.25', '250m', '500m', '1', undefined]),
      memory: random.pick(['128Mi', '256Mi', '0.5Gi', '5e8', '1G', undefined]),
      'ephemeral-storage': this.oneIn(10, () => '1Gi'),
    };
    const limits = { ...this.oneIn(2, () => ({ cpu: '1', memory: '1Gi' })), [GPU]: this.oneIn(12, () => '1') };
    return { name, image: 'app', resources: { requests, limits } };
  }

  /** The API server refuses an amount for the pod that is below the sum of its containers'. */
  private podResources(containers: Json[]): Json {
    const requests = this.random.pick([{ cpu: '2' }, { memory: '2Gi' }, { cpu: '2500m', memory: '3Gi' }]);
    return containers.length <= 2
      ? this.oneIn(8, () => this.random.pick([{ requests }, { limits: requests }]))
      : undefined;
  }

  private effect(): string {
    return this.random.pick(['NoSchedule', 'NoExecute', 'PreferNoSchedule']);
  }

  private toleration(): Json {
    const { random } = this;
    const key = random.pick(['dedicated', 'spot', CORDON.key, undefined]);
    const effect = this.oneIn(2, () => this.effect());
    if (key === undefined || random.oneIn(2)) return { key, effect, operator: 'Exists' };
    return { key, effect, operator: random.pick(['Equal', undefined]), value: random.pick(['x', 'y', undefined]) };
  }

  private nodeSelector(): Json {
    const { random } = this;
    const among = (): string => random.pick(['In', 'NotIn']);
    const requirement = (): Json =>
      random.pick([
        { key: ZONE, operator: among(), values: random.shuffle(ZONES).slice(random.between(1, 2)) },
        { key: HOSTNAME, operator: among(), values: [random.pick(this.nodes)] },
        { key: 'disk', operator: random.pick(['Exists', 'DoesNotExist']) },
        { key: 'generation', operator: random.pick(['Gt', 'Lt']), values: [random.pick(['4', '5', '6'])] },
      ]);
    const term = (): Json => ({
      matchExpressions: random.oneIn(8) ? undefined : this.some(2, requirement),
      matchFields: this.oneIn(6, () => [
        { key: 'metadata.name', operator: among(), values: [random.pick(this.nodes)] },
      ]),
    });
    return { nodeSelectorTerms: this.some(2, term) };
  }

  /** If one term names a host, the scheduler of 1.30 ignores the nodes that only another term allows. */
  private volumeNodeSelector(): Json {
    const { nodeSelectorTerms } = this.nodeSelector();
    const namesHost = JSON.stringify(nodeSelectorTerms).includes(HOSTNAME);
    return { nodeSelectorTerms: IS_OLDER_SCHEDULER && namesHost ? nodeSelectorTerms.slice(0, 1) : nodeSelectorTerms };
  }

  private labelSelector(): Json {
    const { random } = this;
    if (random.oneIn(8)) return random.pick([{}, undefined]);
    if (!random.oneIn(3)) return { matchLabels: { app: random.pick(APPS) } };
    const operator = random.pick(['In', 'NotIn', 'Exists', 'DoesNotExist']);
    const values = operator.endsWith('In') ? random.shuffle(APPS).slice(1) : undefined;
    return { matchExpressions: [{ key: 'app', operator, values }] };
  }

  private affinityTerm(): Json {
    const { random } = this;
    const labelSelector = this.labelSelector();
    return {
      topologyKey: random.pick([HOSTNAME, HOSTNAME, ZONE, 'disk']),
      labelSelector,
      ...(labelSelector &&
        this.oneIn(4, () => ({ [random.pick(['matchLabelKeys', 'mismatchLabelKeys'])]: ['version'] }))),
      namespaces: this.oneIn(4, () => random.shuffle(this.namespaces).slice(random.between(1, 2))),
      namespaceSelector: this.oneIn(4, () =>
        random.pick([{}, { matchLabels: { team: random.pick(['red', 'blue']) } }]),
      ),
    };
  }

  private spread(topologyKey: string | undefined): Json {
    const { random } = this;
    const [labelSelector, isHard] = [this.labelSelector(), !random.oneIn(6)];
    return {
      topologyKey,
      labelSelector,
      maxSkew: random.pick([1, 1, 1, 2]),
      whenUnsatisfiable: isHard ? 'DoNotSchedule' : 'ScheduleAnyway',
      minDomains: isHard ? this.oneIn(3, () => random.between(2, 5)) : undefined,
      matchLabelKeys: labelSelector && this.oneIn(3, () => ['version']),
      nodeAffinityPolicy: random.pick(['Honor', 'Ignore', undefined]),
      nodeTaintsPolicy: random.pick(['Honor', 'Ignore', undefined]),
    };
  }

  private oneIn<T>(count: number, draw: () => T): T | undefined {
    return this.random.oneIn(count) ? draw() : undefined;
  }

  /** One value half of the time, and otherwise from one to `most`. */
  private some(most: number, draw: (index: number) => Json): Json[] {
    return Array.from({ length: this.random.oneIn(2) ? 1 : this.random.between(1, most) }, (_, index) => draw(index));
  }
}
