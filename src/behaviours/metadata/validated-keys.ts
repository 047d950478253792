/** Keys whose values the API server checks. A bad one in our patch would fail the user's whole request. */
import { conflict, note, type Reason } from '../../engine/contract/findings.js';
import type { Change, Subject } from '../../engine/contract/subject.js';
import { describeSlot, readSlot } from '../../engine/ledger/slot.js';
import { builtInResource, type KindId } from '../../model/kinds.js';
import { quote } from '../../model/syntax.js';

interface Rule {
  readonly kind: KindId;
  readonly at: Change['at'];
  readonly key: RegExp;
  /** The valid values. Absent if they depend on the rest of the object. */
  readonly value?: RegExp;
}

// prettier-ignore
const RULES: readonly Rule[] = [
  { kind: 'Namespace', at: 'label', key: /^pod-security\.kubernetes\.io\/(?:enforce|audit|warn)$/, value: /^(?:privileged|baseline|restricted)$/ },
  { kind: 'Namespace', at: 'label', key: /^pod-security\.kubernetes\.io\/(?:enforce|audit|warn)-version$/, value: /^(?:latest|v1\.(?:0|[1-9]\d*))$/ },
  { kind: 'Namespace', at: 'label', key: /^pod-security\.kubernetes\.io\//, value: /(?!)/ },
  { kind: 'Pod', at: 'annotation', key: /^controller\.kubernetes\.io\/pod-deletion-cost$/, value: /^(?:0|-?[1-9]\d{0,8})$/ },
  { kind: 'Pod', at: 'annotation', key: /^(?:container\.)?(?:apparmor|seccomp)\.security\.\w+\.kubernetes\.io\/|^scheduler\.alpha\.kubernetes\.io\// },
  { kind: 'Node', at: 'annotation', key: /^scheduler\.alpha\.kubernetes\.io\// },
  { kind: 'Service', at: 'annotation', key: /^service\.beta\.kubernetes\.io\/load-balancer-source-ranges$|^service\.kubernetes\.io\/topology-/ },
  { kind: 'PersistentVolumeClaim', at: 'annotation', key: /^volume\.beta\.kubernetes\.io\/storage-class$/ },
  { kind: 'DaemonSet', at: 'annotation', key: /^deprecated\.daemonset\.template\.generation$/ },
  { kind: 'Secret', at: 'annotation', key: /^kubernetes\.io\/service-account\./ },
  { kind: 'Ingress', at: 'annotation', key: /^kubernetes\.io\/ingress\.class$/ },
];

/**
 * Vetoes a value that is known to be invalid. One that only may be is left to the reconciler, since a refusal of its
 * write fails no user's request.
 */
export function validationVeto(change: Change, { kind, request }: Subject): Reason | undefined {
  const { at, key, to } = change;
  const rule = RULES.find((each) => each.kind === kind && each.at === at && each.key.test(key));
  if (rule?.value !== undefined) {
    const isValid = to === undefined || rule.value.test(to);
    return isValid
      ? undefined
      : conflict('InvalidValue', `the API server refuses ${quote(to)} for ${describeSlot(change)}`);
  }
  const oldObject = request?.oldObject;
  // A custom kind may have rules that make its spec immutable.
  const isRisky =
    rule !== undefined || (at === 'template' && oldObject !== undefined && builtInResource(kind) === undefined);
  if (!isRisky || request === undefined || (oldObject !== undefined && readSlot(oldObject, change) === to))
    return undefined;
  return note('LeftToReconciler', `${describeSlot(change)} follows in a moment, if the API server takes it`);
}
