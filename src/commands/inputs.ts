/** The flags that name manifests, for the commands that read them. */
import { InvalidArgumentError, type Command, type Option } from 'commander';
import type { Manifest } from '../files/manifests.js';
import { InputError } from '../model/errors.js';
import { notEmpty, repeatable } from './flags.js';

export interface InputFlags {
  readonly filename: readonly string[];
  readonly kustomize: readonly string[];
  readonly kustomizeFlag?: readonly string[];
  readonly recursive?: boolean;
}

/** The command's action must add its argument, the further paths, to `filename`. */
export function withInputFlags(command: Command): Command {
  return command
    .argument('[path...]', 'more paths after -f, as a shell pattern gives them')
    .addOption(repeatable('-f, --filename <path>', 'a file, a folder, or - for standard input', notEmpty))
    .addOption(repeatable('-k, --kustomize <folder>', 'a kustomization, which kubectl builds', notEmpty))
    .addOption(repeatable('--kustomize-flag <flag>', 'a flag for kustomize, such as --enable-helm', buildFlag))
    .option('-R, --recursive', 'also read the folders inside a folder');
}

function buildFlag(text: string): string {
  if (!/^--[a-z]/.test(text))
    throw new InvalidArgumentError('It must be one long flag, such as --enable-helm or --helm-command=helm3.');
  // With either of these kustomize prints no objects, and a check of no objects would pass.
  if (/^--(?:output|help)(?:=|$)/.test(text)) throw new InvalidArgumentError('The build must go to standard output.');
  return text;
}

/** For the commands that read a cluster's policies through `readPolicies`. */
export function clusterPoliciesOption(): Option {
  return repeatable(
    '--cluster-policies <path>',
    "copies of the cluster-scoped policies, in place of the cluster's, if you may not list those",
    notEmpty,
  );
}

export async function readInputs(flags: InputFlags): Promise<Manifest[]> {
  const { filename, kustomize, kustomizeFlag: kustomizeFlags = [], recursive } = flags;
  if (kustomizeFlags.length > 0 && kustomize.length === 0) throw new InputError('--kustomize-flag needs -k FOLDER');
  const paths = [...kustomize, ...filename];
  if (paths.length === 0) throw new InputError('give the policies and objects with -f PATH or -k FOLDER');
  // The parser is loaded late, so that `--help` stays quick.
  const { readManifests } = await import('../files/manifests.js');
  const manifests = await readManifests(filename, { recursive, kustomize, kustomizeFlags });
  if (manifests.length === 0) throw new InputError(`no objects in ${paths.join(', ')}`);
  return manifests;
}

/** The subfolders of manifests that `readInputs` has left out. */
export async function skippedInputs({ filename, kustomize, recursive }: InputFlags): Promise<string[]> {
  const { coverageOf, skippedFolders } = await import('../files/subfolders.js');
  return skippedFolders([await coverageOf(filename, { recursive, kustomize })]);
}
