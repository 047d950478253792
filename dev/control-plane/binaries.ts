import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { messageOf } from '../../src/model/errors.js';
import { atExit, startProcess } from './process.js';

const DEFAULT_VERSION = '1.34.3';
const NAMES = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl', 'helm'] as const;
const INSTALLERS = ['micromamba', 'mamba', 'conda'];

export type Binaries = Readonly<Record<(typeof NAMES)[number], string>>;

/** No control plane is to be had on this machine. The message says why, and what to do. */
export class NoBinariesError extends Error {
  override readonly name = 'NoBinariesError';
}

export function kubernetesVersion(env: NodeJS.ProcessEnv = process.env): string {
  return env.CHAPERONE_KUBERNETES_VERSION || DEFAULT_VERSION;
}

/**
 * Finds each binary on its own, in KUBEBUILDER_ASSETS, on PATH or in the cache, and fills the cache from conda-forge
 * if one is missing. A version that is asked for by name comes from the cache alone, since the others may hold any.
 */
export async function findBinaries(env: NodeJS.ProcessEnv = process.env): Promise<Binaries> {
  const version = kubernetesVersion(env);
  if (!/^\d+\.\d+(\.\d+)?$/.test(version)) {
    throw new Error(`CHAPERONE_KUBERNETES_VERSION must look like ${DEFAULT_VERSION}, not ${JSON.stringify(version)}`);
  }
  const cache = cacheFolder(env);
  const prefix = join(cache, `kubernetes-${version}`);
  const path = (env.PATH ?? '').split(delimiter);
  const local = env.CHAPERONE_KUBERNETES_VERSION ? [] : [env.KUBEBUILDER_ASSETS ?? '', ...path];
  const folders = [...local, join(prefix, 'bin')];
  const missing = (): string[] => NAMES.filter((name) => findExecutable(name, folders) === undefined);

  if (missing().length > 0) {
    const installer = INSTALLERS.map((name) => findExecutable(name, path)).find((found) => found !== undefined);
    if (installer === undefined) {
      throw new NoBinariesError(
        `Cannot find ${missing().join(', ')}, nor micromamba, mamba or conda to install them with. ` +
          'Install one of those three, or put the binaries on PATH or in KUBEBUILDER_ASSETS.',
      );
    }
    await install(installer, version, cache, prefix, env);
    if (missing().length > 0)
      throw new NoBinariesError(`${prefix} lacks ${missing().join(', ')}. Delete it and retry.`);
  }
  return Object.fromEntries(NAMES.map((name) => [name, findExecutable(name, folders)])) as Binaries;
}

export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'chaperone');
}

export function findExecutable(name: string, folders: readonly string[]): string | undefined {
  return folders
    .filter((folder) => folder !== '')
    .map((folder) => resolve(folder, name))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });
}

/** Installs beside the cache entry and renames, so that an entry is whole or absent. Go binaries survive the move. */
async function install(
  installer: string,
  version: string,
  cache: string,
  prefix: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  process.stderr.write(`Installing Kubernetes ${version} from conda-forge into ${prefix} (once, about 750 MB)\n`);
  await mkdir(cache, { recursive: true });
  const staging = await mkdtemp(join(cache, 'installing-'));
  const cancel = atExit('sleep 1; rm -rf "$1"', staging);
  const target = join(staging, 'env');
  const packages = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd', 'kubernetes-helm'];
  try {
    const args = ['create', '--yes', '--prefix', target, '--override-channels', '-c', 'conda-forge', ...packages];
    const code = await startProcess(installer, args, { env, showOutput: true }).exited;
    if (code !== 0) throw new Error(`${installer} exited with ${code}`);
    await rename(target, prefix);
  } catch (error) {
    // A parallel run may have finished first.
    if (!existsSync(prefix)) throw new NoBinariesError(`Cannot install Kubernetes ${version}: ${messageOf(error)}`);
  } finally {
    await rm(staging, { recursive: true, force: true });
    cancel();
  }
}
