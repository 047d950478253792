/** Kustomizations, which kubectl builds for us, and a hint for folders that must be built before they are read. */
import { execFile } from 'node:child_process';
import { basename, dirname } from 'node:path';
import { promisify } from 'node:util';
import { valueAt } from '../model/json.js';
import { shellWord } from '../model/shell.js';
import { MAX_FILE_BYTES } from '../parsing/limits.js';

export async function buildKustomization(folder: string, flags: readonly string[] = []): Promise<string> {
  try {
    const args = ['kustomize', ...flags, '--', folder];
    return (await promisify(execFile)('kubectl', args, { maxBuffer: MAX_FILE_BYTES })).stdout;
  } catch (error) {
    const { code, stderr, message } = error as NodeJS.ErrnoException & { stderr?: string };
    if (code === 'ENOENT')
      throw new Error('-k needs kubectl on the PATH, to build the kustomization', { cause: error });
    const needed = /must specify (--enable-[a-z-]+)/.exec(stderr ?? '')?.[1];
    const hint = needed === undefined ? '' : `; pass --kustomize-flag=${needed}`;
    throw new Error((stderr?.trim().replace(/^error: /i, '') || message) + hint, { cause: error });
  }
}

export function isKustomization(name: string): boolean {
  return /^(?:kustomization\.ya?ml|Kustomization)$/.test(name);
}

/** Says how to read the file's folder, if the file is a kustomization or a chart's description. */
export function buildHint(file: string, value: unknown): string | undefined {
  // Flux's Kustomization is a real object, and is often saved under the same file name.
  if (valueAt(value, ['metadata', 'name']) !== undefined) return undefined;
  const folder = shellWord(dirname(file));
  if (isKustomization(basename(file)))
    return `${file}: this is a kustomization, not an object; use -k ${folder} in place of -f`;
  if (basename(file) === 'Chart.yaml')
    return `${file}: this is a Helm chart, not an object; pipe "helm template ${folder}" into -f -`;
  return undefined;
}
