/** Only the tests of the alert rules need promtool, so it is found apart from the control plane's binaries. */
import { mkdir, readdir, rename, mkdtemp, rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { messageOf } from '../../src/model/errors.js';
import { cacheFolder, findExecutable, NoBinariesError } from './binaries.js';
import { atExit, outputOf, run } from './process.js';

/** Finds promtool on PATH or in the cache, and fills the cache if it is in neither. */
export async function findPromtool(env: NodeJS.ProcessEnv = process.env): Promise<string> {
  const cache = cacheFolder(env);
  const found = findExecutable('promtool', [...(env.PATH ?? '').split(delimiter), cache]);
  if (found !== undefined) return found;

  await mkdir(cache, { recursive: true });
  const staging = await mkdtemp(join(cache, 'installing-'));
  const cancel = atExit('sleep 1; rm -rf "$1"', staging);
  try {
    await rename(await unpack(staging, env), join(cache, 'promtool'));
    return join(cache, 'promtool');
  } catch (error) {
    throw new NoBinariesError(`Cannot fetch promtool with apt-get, so put it on PATH: ${messageOf(error)}`);
  } finally {
    await rm(staging, { recursive: true, force: true });
    cancel();
  }
}

/**
 * conda-forge's prometheus has no promtool, so it comes from the distribution. A fresh machine has no package lists and
 * only root may write the system's, so apt gets lists of its own. Returns the path of the binary.
 */
async function unpack(folder: string, env: NodeJS.ProcessEnv): Promise<string> {
  const output = async (command: string, ...args: string[]): Promise<string> =>
    outputOf(await run(command, args, { env, cwd: folder }));
  const options = ['-o', `Dir::State::Lists=${join(folder, 'lists')}`, '-o', `Dir::Cache=${folder}`];
  await mkdir(join(folder, 'lists', 'partial'), { recursive: true });
  await output('apt-get', ...options, 'update');
  // Later releases of Debian and Ubuntu give promtool a package of its own.
  const hasOwnPackage = (await output('apt-cache', ...options, 'search', '--names-only', '^promtool$')) !== '';
  await output('apt-get', ...options, 'download', hasOwnPackage ? 'promtool' : 'prometheus');
  const archives = (await readdir(folder)).filter((name) => name.endsWith('.deb'));
  await output('dpkg-deb', '--extract', ...archives, 'root');
  return join(folder, 'root/usr/bin/promtool');
}
