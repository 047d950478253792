/** The applications that the suite runs. Each function only returns JSON. */

import type { V1Container, V1PodSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import { NAMESPACE, PROTECTED_LABELS, SUITE_LABELS } from './names.js';
import type { Options } from './options.js';

export interface Workload {
  readonly name: string;
  readonly kind: 'Deployment' | 'StatefulSet';
  readonly replicas: number;
  /** A workload without the policy is a control. */
  readonly protection: 'policy' | 'own PDB' | 'none';
}

/** Only a surge can keep this one up. */
export const SURGING: Workload = { name: 'one', kind: 'Deployment', replicas: 1, protection: 'policy' };
export const WORKLOADS: readonly Workload[] = [
  SURGING,
  { name: 'three', kind: 'Deployment', replicas: 3, protection: 'policy' },
  { name: 'stateful', kind: 'StatefulSet', replicas: 3, protection: 'policy' },
  { name: 'control-one', kind: 'Deployment', replicas: 1, protection: 'none' },
  { name: 'control-three', kind: 'Deployment', replicas: 3, protection: 'own PDB' },
];
export const RUN_MODE_READER = 'runmode';
export const PORT = 8080;

/** A template that the "restricted" Pod Security level admits, for a pod on the pool's nodes. */
export function podTemplate(
  name: string,
  { nodeSelector }: Options,
  container: Omit<V1Container, 'name'>,
  spec: Partial<V1PodSpec> = {},
): V1PodTemplateSpec {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
  const resources = { requests: { cpu: '10m', memory: '16Mi' } };
  return {
    metadata: { labels: { app: name, ...SUITE_LABELS } },
    spec: {
      nodeSelector,
      automountServiceAccountToken: false,
      securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [{ name: 'app', imagePullPolicy: 'IfNotPresent', securityContext, resources, ...container }],
      ...spec,
    },
  };
}

/** The container ends with its shell, so `script` stops at once at SIGTERM, as many applications do. */
function shell(script: string): string[] {
  return ['sh', '-c', `trap exit TERM; ${script} & wait`];
}

/** A web server, its Service, and its own PDB if it has one. */
export function application({ name, kind, replicas, protection }: Workload, options: Options): object[] {
  const metadata = { name, namespace: NAMESPACE, labels: protection === 'policy' ? PROTECTED_LABELS : {} };
  const selector = { matchLabels: { app: name } };
  const container = {
    image: options.appImage,
    command: shell(`echo ok > /tmp/index.html; httpd -f -p ${PORT} -h /tmp`),
    readinessProbe: { httpGet: { port: PORT }, periodSeconds: 1, timeoutSeconds: 3 },
  };
  const template = podTemplate(name, options, container, {
    topologySpreadConstraints: [
      {
        topologyKey: 'kubernetes.io/hostname',
        maxSkew: 1,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: selector,
      },
    ],
  });
  const spec = { replicas, selector, template, ...(kind === 'StatefulSet' && { serviceName: name }) };
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata,
    spec: { selector, maxUnavailable: 1 },
  };
  return [
    { apiVersion: 'apps/v1', kind, metadata, spec },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: selector.matchLabels, ports: [{ port: PORT }] } },
    ...(protection === 'own PDB' ? [budget] : []),
  ];
}

/** The Deployment of docs/run-mode.md, which prints the file that holds its run mode. */
export function runModeReader(options: Options): object {
  const name = RUN_MODE_READER;
  const container = {
    image: options.appImage,
    command: shell('while true; do echo "runmode: $(cat /etc/pod/runmode)"; sleep 1; done'),
    volumeMounts: [{ name: 'pod', mountPath: '/etc/pod' }],
  };
  const items = [{ path: 'runmode', fieldRef: { fieldPath: "metadata.annotations['runmode']" } }];
  const template = podTemplate(name, options, container, { volumes: [{ name: 'pod', downwardAPI: { items } }] });
  const spec = { selector: { matchLabels: { app: name } }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, namespace: NAMESPACE }, spec };
}
