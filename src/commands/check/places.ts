/** Turns a finding's `source` into a file and line that a CI system can show. */
import { existsSync, readdirSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isKustomization } from '../../files/kustomize.js';

export interface Place {
  /** Relative to the repository, or a `file:` URI for a file outside it. */
  readonly uri: string;
  readonly line: number;
}

/** The function gives no place for a cluster's object, standard input or a remote kustomization. */
export function placeFinder(): (source: string | undefined) => Place | undefined {
  const root = repositoryOf(process.cwd()) ?? process.cwd();
  const uris = new Map<string, string | undefined>();
  return (source) => {
    const [, name, line] = /^(.*):(\d+)$/s.exec(source ?? '') ?? [];
    if (name === undefined || name === '<stdin>') return undefined;
    const folder = /^<kustomize (.*)>$/s.exec(name)?.[1];
    if (!uris.has(name)) {
      const file = folder === undefined ? name : kustomizationIn(folder);
      uris.set(name, file && uriOf(file, root));
    }
    const uri = uris.get(name);
    // A line number in kustomize's output matches no file, so the finding points at the top of the kustomization.
    return uri === undefined ? undefined : { uri, line: folder === undefined ? Number(line) : 1 };
  };
}

function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

function kustomizationIn(folder: string): string | undefined {
  const name = existsSync(folder) ? readdirSync(folder).find(isKustomization) : undefined;
  return name && join(folder, name);
}

function uriOf(file: string, root: string): string {
  const path = relative(root, resolve(file));
  const steps = path.split(sep);
  return steps[0] === '..' || isAbsolute(path) ? pathToFileURL(file).href : steps.map(encodeURIComponent).join('/');
}
