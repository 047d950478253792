/**
 * What some of Kyverno's sample policies become, under the samples' names. docs/moving-from-another-tool.md counts each
 * as a match. The inputs are our own.
 */
import type { ObjectMeta } from '../../src/model/objects.js';

interface Translation {
  /** The inputs are of the first kind. */
  readonly match: { readonly kinds: readonly [string, ...string[]]; readonly selector?: object };
  readonly require: object;
  /** If this is given, the inputs are updates of an object that had these keys. */
  readonly before?: ObjectMeta;
  readonly passes: readonly ObjectMeta[];
  readonly refused: readonly ObjectMeta[];
}

const labels = (key: string, ...values: string[]): ObjectMeta[] =>
  values.map((value) => ({ labels: { [key]: value } }));
const annotations = (key: string, ...values: string[]): ObjectMeta[] =>
  values.map((value) => ({ annotations: { [key]: value } }));

const PODS = { kinds: ['Pod'] } as const;
const APPARMOR = 'container.apparmor.security.beta.kubernetes.io';
const LIFETIME = 'pod.kubernetes.io/lifetime';
const POD_SECURITY = 'pod-security.kubernetes.io';
const UP_TO_EIGHT_HOURS = '^(8h|[0-7]h([1-5]?[0-9]m)?|(480|4[0-7][0-9]|[1-3]?[0-9]?[0-9])m)$';
const READS_FILES_OR_RUNS_LUA =
  '(alias|root)\\s*.*;|_by_lua|/var/run/secrets|/etc/(group|ingress-controller|nginx|passwd|shadow)';

export const TRANSLATIONS: Record<string, Translation> = {
  'istio/prevent-disabling-injection-pods': {
    match: PODS,
    require: { forbid: { annotations: [{ key: 'sidecar.istio.io/inject', values: ['false'] }] } },
    passes: [{}, ...annotations('sidecar.istio.io/inject', 'true')],
    refused: annotations('sidecar.istio.io/inject', 'false'),
  },
  'linkerd/prevent-linkerd-pod-injection-override': {
    match: PODS,
    require: { forbid: { annotations: [{ key: 'linkerd.io/inject', values: ['disabled'] }] } },
    passes: [{}, ...annotations('linkerd.io/inject', 'ingress')],
    refused: annotations('linkerd.io/inject', 'disabled'),
  },
  'linkerd/prevent-linkerd-port-skipping': {
    match: PODS,
    require: { forbid: { annotations: [{ key: 'config.linkerd.io/skip-*bound-ports' }] } },
    passes: annotations('config.linkerd.io/opaque-ports', '5432'),
    refused: ['in', 'out'].flatMap((way) => annotations(`config.linkerd.io/skip-${way}bound-ports`, '5432', '')),
  },
  'other/restrict-annotations': {
    match: { kinds: ['Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob', 'Pod'] },
    require: { forbid: { annotations: [{ key: 'fluxcd.io/*' }] } },
    passes: annotations('kustomize.toolkit.fluxcd.io/prune', 'disabled'),
    refused: annotations('fluxcd.io/locked', 'yes'),
  },
  'nginx-ingress/restrict-annotations': {
    match: { kinds: ['Ingress'] },
    require: { forbid: { annotations: [{ key: '*', pattern: READS_FILES_OR_RUNS_LUA }] } },
    passes: annotations('example.com/note', 'the root of the shop'),
    refused: annotations('example.com/note', 'gzip on;\nroot /srv;', 'see /etc/group', 'log_by_lua_file'),
  },
  'pod-security/baseline/restrict-apparmor-profiles': {
    match: PODS,
    require: { annotations: [{ key: `${APPARMOR}/*`, optional: true, values: ['runtime/default', 'localhost/*'] }] },
    passes: [{}, ...annotations(`${APPARMOR}/web`, 'runtime/default', 'localhost/shop')],
    refused: [{ annotations: { [`${APPARMOR}/web`]: 'localhost/shop', [`${APPARMOR}/proxy`]: 'unconfined' } }],
  },
  'other/metadata-match-regex': {
    match: PODS,
    require: { labels: [{ key: 'corp.org/version', pattern: '^v\\d(.\\d){2}$' }] },
    passes: labels('corp.org/version', 'v4.0.7'),
    refused: [{}, ...labels('corp.org/version', '4.0.7', 'v4.0.7-rc')],
  },
  'other/enforce-pod-duration': {
    match: PODS,
    require: { annotations: [{ key: LIFETIME, optional: true, pattern: UP_TO_EIGHT_HOURS }] },
    passes: [{}, ...annotations(LIFETIME, '7h59m', '480m')],
    // The sample reads a duration, so it would pass the last of these.
    refused: annotations(LIFETIME, '9h', '481m', '90s'),
  },
  'other/restrict-node-label-changes': {
    match: { kinds: ['Node'] },
    require: { labels: [{ key: 'foo', optional: true, immutable: true }] },
    before: { labels: { foo: 'first' } },
    passes: [{ labels: { foo: 'first', rack: 'r7' } }],
    refused: [{}, ...labels('foo', 'second')],
  },
  'other/restrict-node-label-creation': {
    match: { kinds: ['Node'] },
    require: { forbid: { labels: [{ key: 'foo' }] } },
    before: {},
    passes: labels('rack', 'r7'),
    refused: labels('foo', 'first'),
  },
  // A required key takes no wildcard. So one of Kubernetes' six keys is required where the other five are absent.
  'psa/add-psa-namespace-reporting': {
    match: {
      kinds: ['Namespace'],
      selector: {
        matchExpressions: ['audit', 'warn', 'enforce-version', 'audit-version', 'warn-version'].map((name) => ({
          key: `${POD_SECURITY}/${name}`,
          operator: 'DoesNotExist',
        })),
      },
    },
    require: { labels: [{ key: `${POD_SECURITY}/enforce` }] },
    passes: ['enforce', 'warn'].flatMap((name) => labels(`${POD_SECURITY}/${name}`, 'baseline')),
    refused: [{}, ...labels('team', 'shop')],
  },
};
