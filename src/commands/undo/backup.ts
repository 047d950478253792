/** The file that brings the policies back. */
import { open, rm, type FileHandle } from 'node:fs/promises';
import { dirname, extname } from 'node:path';
import { ignoring } from '../../kube/errors.js';
import { InputError, messageOf } from '../../model/errors.js';
import { isEmpty, withKey } from '../../model/json.js';
import { LAST_APPLIED_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { serialize } from '../../terminal/serialize.js';

/** A policy without what the server added, so that any cluster takes it. */
export function asManifest({ apiVersion, kind, metadata, spec }: KubeObject): KubeObject {
  const { name, namespace, labels } = metadata;
  const annotations = withKey(metadata.annotations, LAST_APPLIED_ANNOTATION, undefined);
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, labels, annotations: isEmpty(annotations) ? undefined : annotations },
    spec,
  };
}

/** Writes the policies to a new file, and resolves with its path once it is synced to disk. */
export async function saveBackup(wanted: string, policies: readonly KubeObject[]): Promise<string> {
  const documents = policies.map((policy) => serialize(asManifest(policy), 'yaml'));
  try {
    const { path, file } = await createUnused(wanted);
    try {
      await file.writeFile(documents.join('---\n'));
      await file.sync();
    } catch (error) {
      await rm(path, { force: true });
      throw error;
    } finally {
      await file.close();
    }
    await syncFolder(dirname(path));
    return path;
  } catch (error) {
    throw new InputError(`cannot save the policies to ${wanted}, so nothing was changed: ${messageOf(error)}`);
  }
}

/**
 * A second undo sees only the policies that are left, so it must not overwrite the first backup. This opens a file
 * under the wanted name, adding a number if that is taken.
 */
async function createUnused(wanted: string): Promise<{ path: string; file: FileHandle }> {
  const extension = extname(wanted);
  const stem = wanted.slice(0, wanted.length - extension.length);
  for (let number = 1; ; number++) {
    const path = number === 1 ? wanted : `${stem}-${number}${extension}`;
    const file = await open(path, 'wx').catch(ignoring((error) => (error as NodeJS.ErrnoException).code === 'EEXIST'));
    if (file !== undefined) return { path, file };
  }
}

async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}
