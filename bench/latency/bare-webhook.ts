/** The least that any webhook can add: a bare server that answers every review with the patch that Chaperone gives. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  PROJECT_ROOT,
  reservePort,
  startProcess,
  type ControlPlane,
  type Installation,
  type Json,
} from '../../dev/control-plane/index.js';
import { jsonPatch } from '../../src/engine/planning/patch.js';
import { CERT_FILE, KEY_FILE } from '../../src/tls/pem.js';

export interface BareWebhook {
  /** Returns a copy of Chaperone's webhook configuration that calls the bare server. */
  inPlaceOf(configuration: Json): Json;
  stop(): Promise<unknown>;
}

/** Chaperone must be in force, since a dry run of `pod` gives the patch. The server uses Chaperone's certificate. */
export async function startBareWebhook(
  { api, dir }: ControlPlane,
  { namespace }: Installation,
  pod: Json,
): Promise<BareWebhook> {
  const { labels, annotations } = (await api.create(pod, { dryRun: true })).metadata;
  const patch = jsonPatch(pod, { ...pod, metadata: { ...pod.metadata, labels, annotations } });
  const { data } = await api.get({ kind: 'Secret', name: 'chaperone-tls', namespace });
  const files = [];
  for (const name of [CERT_FILE, KEY_FILE]) {
    files.push(join(dir, `bare-${name}`));
    await writeFile(join(dir, `bare-${name}`), Buffer.from(data[name], 'base64'), { mode: 0o600 });
  }
  const port = await reservePort();
  const script = join(PROJECT_ROOT, 'bench/peers/bare-server.js');
  const server = startProcess(process.execPath, [
    script,
    String(port),
    ...files,
    Buffer.from(JSON.stringify(patch)).toString('base64'),
  ]);
  return {
    stop: server.kill,
    inPlaceOf(configuration) {
      const copy = structuredClone(configuration);
      for (const { clientConfig } of copy.webhooks) clientConfig.service.port = port;
      return copy;
    },
  };
}
