/** From the paths of a command line to text. */

import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { extname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { append } from '../model/lists.js';
import { readText } from '../parsing/text.js';

export const STDIN = '-';
const EXTENSIONS = ['.yaml', '.yml', '.json'];

/** The files that a path stands for. A file that is named outright may have any extension, or be a pipe. */
export async function filesAt(path: string, recursive: boolean): Promise<string[]> {
  if (path === STDIN || !(await stat(path)).isDirectory()) return [path];
  const files = await filesIn(path, recursive);
  if (files.length > 0) return files;
  const hint = !recursive && (await filesIn(path, true)).length > 0 ? '; pass -R to read its subfolders' : '';
  throw new Error(`the folder has no file ending in ${EXTENSIONS.join(', ')}${hint}`);
}

export function hasManifestExtension(name: string): boolean {
  return EXTENSIONS.includes(extname(name));
}

/** A mounted ConfigMap holds each file twice: as a link, and in a folder named `..<timestamp>`. */
export function isMountCopy(name: string): boolean {
  return name.startsWith('..');
}

async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) {
      if (hasManifestExtension(entry.name)) files.push(path);
    } else if (recursive && !isMountCopy(entry.name)) {
      append(files, await filesIn(path, recursive));
    }
  }
  return files;
}

export function readInput(file: string, stdin: Readable | undefined): Promise<string> {
  return readText(file === STDIN ? (stdin ?? process.stdin) : createReadStream(file));
}
