/** One namespace of Deployments. Every second one has a budget of its user's, and Chaperone gives the others one. */
import { deployment, policy, type Json } from '../../dev/control-plane/builders.js';
import { FORMS, type Form } from './forms.js';

export interface Workloads {
  readonly deployments: number;
  readonly form: Form;
}

const NAMESPACE = 'team';
const REPLICAS = 3;

const hasBudget = (index: number): boolean => index % 2 === 0;
const isBlocked = (index: number): boolean => index % 20 === 0;

function application(index: number, form: Form): Json[] {
  const name = `app-${index}`;
  const { selector, labels } = FORMS[form](name);
  const workload = deployment(NAMESPACE, name, { replicas: REPLICAS, podLabels: labels });
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { namespace: NAMESPACE, name },
    spec: { minAvailable: isBlocked(index) ? REPLICAS : 1, selector },
  };
  return [{ ...workload, spec: { ...workload.spec, selector } }, ...(hasBudget(index) ? [budget] : [])];
}

export function objectsOf({ deployments, form }: Workloads): Json[] {
  return [
    policy('ClusterDisruptionPolicy', 'budgets', { match: { kinds: ['Deployment'] } }),
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } },
    ...Array.from({ length: deployments }, (_, index) => application(index, form)).flat(),
  ];
}

/** Each as its reason and its object. */
export function expectedFindings({ deployments }: Workloads): string[] {
  return Array.from({ length: deployments }, (_, index) => index)
    .filter(isBlocked)
    .map((index) => `BlockingBudget Deployment/${NAMESPACE}/app-${index}`);
}
