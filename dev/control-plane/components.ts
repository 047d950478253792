import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AUDIT_POLICY } from './audit.js';
import { LOOPBACK, reservePort } from './ports.js';

// Not the node lifecycle or pod garbage collectors: with no kubelet, they would remove the nodes and pods of tests.
const CONTROLLERS = [
  'deployment',
  'replicaset',
  'statefulset',
  'daemonset',
  'job',
  'cronjob',
  'disruption',
  'garbagecollector',
  'namespace',
  'serviceaccount',
  'clusterrole-aggregation',
  'pvc-protection',
  'resourcequota',
];

export interface Components {
  readonly port: number;
  readonly etcdUrl: string;
  readonly adminToken: string;
  readonly controllerToken: string;
  /** Written by the API server as it first starts. */
  readonly caFile: string;
  readonly auditFile: string;
  readonly etcdFlags: readonly string[];
  readonly apiServerFlags: readonly string[];
  readonly controllerManagerFlags: readonly string[];
}

/** Picks the ports, writes the files that the three programs need into `dir`, and gives their flags. */
export async function configureComponents(dir: string, { audit = true } = {}): Promise<Components> {
  const port = await reservePort();
  const etcdUrl = `http://${LOOPBACK}:${await reservePort()}`;
  const peerUrl = `http://${LOOPBACK}:${await reservePort()}`;
  const [adminToken, controllerToken] = [randomUUID(), randomUUID()];
  const keyFile = join(dir, 'service-accounts.key');
  const tokenFile = join(dir, 'tokens.csv');
  const policyFile = join(dir, 'audit-policy.json');
  const auditFile = join(dir, 'audit.log');
  const auditFlags = [
    `--audit-policy-file=${policyFile}`,
    `--audit-log-path=${auditFile}`,
    // In MB. Rotation would hide writes from those who count them.
    '--audit-log-maxsize=10000',
  ];

  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(keyFile, privateKey.export({ type: 'sec1', format: 'pem' }));
  await writeFile(policyFile, JSON.stringify(AUDIT_POLICY));
  await writeFile(
    tokenFile,
    `${adminToken},admin,1,system:masters\n${controllerToken},system:kube-controller-manager,2,system:masters\n`,
  );

  return {
    port,
    etcdUrl,
    adminToken,
    controllerToken,
    auditFile,
    caFile: join(dir, 'apiserver.crt'),
    etcdFlags: [
      `--data-dir=${join(dir, 'etcd')}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      '--unsafe-no-fsync',
    ],
    apiServerFlags: [
      `--etcd-servers=${etcdUrl}`,
      `--bind-address=${LOOPBACK}`,
      `--advertise-address=${LOOPBACK}`,
      `--secure-port=${port}`,
      `--cert-dir=${dir}`,
      `--token-auth-file=${tokenFile}`,
      `--service-account-key-file=${keyFile}`,
      `--service-account-signing-key-file=${keyFile}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      '--endpoint-reconciler-type=none',
      // A webhook's Service is called at its cluster IP, so those stay on loopback too.
      '--service-cluster-ip-range=127.99.0.0/16',
      '--authorization-mode=Node,RBAC',
      '--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement',
      ...(audit ? auditFlags : []),
    ],
    controllerManagerFlags: [
      `--controllers=${CONTROLLERS.join(',')}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=1000',
    ],
  };
}
