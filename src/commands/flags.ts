/** Flags that several commands share, and the checks on their values. */
import { InvalidArgumentError, Option, type Command } from 'commander';
import { InputError } from '../model/errors.js';
import { DEFAULT_NAMESPACE } from '../model/names.js';
import { isDnsLabel, labelKeyFault } from '../model/syntax.js';
import type { ClusterFlags } from './session.js';

type Parse<T> = (text: string) => T;

export function repeatable(flags: string, description: string, parse: Parse<string> = (text) => text): Option {
  return new Option(flags, `${description} (repeatable)`)
    .argParser((text, earlier: string[]) => [...earlier, parse(text)])
    .default([], 'none');
}

export function numberUpTo(max: number, pattern = /^\d+$/): Parse<number> {
  return (text) => {
    if (!pattern.test(text) || Number(text) > max)
      throw new InvalidArgumentError(`It must be a number from 0 to ${max}.`);
    return Number(text);
  };
}

export const DECIMAL = /^\d+(?:\.\d+)?$/;

/** An unset shell variable gives an empty value, which would mean every interface, or the current context. */
export function notEmpty(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

export function dnsLabel(text: string): string {
  if (!isDnsLabel(text)) throw new InvalidArgumentError('It must be at most 63 lower-case letters, digits or "-".');
  return text;
}

export function labelKey(text: string): string {
  if (labelKeyFault(text) !== undefined) throw new InvalidArgumentError('It must be a label key.');
  return text;
}

export function keyOrDomain(text: string): string {
  return labelKey(text.replace(/\/\*$/, '/any')) && text;
}

/** The first format is the default. */
export function outputOption(...formats: string[]): Option {
  return new Option('-o, --output <format>', 'the output format').choices(formats).default(formats[0]);
}

export function withClusterFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig to use, in place of KUBECONFIG or ~/.kube/config')
    .option('--context <name>', 'the kubeconfig context to use', notEmpty)
    .option('--as <user>', 'the user or ServiceAccount to impersonate', notEmpty)
    .addOption(repeatable('--as-group <group>', 'a group to impersonate', notEmpty));
}

/** For a command that reads only files unless it is given `--cluster`. */
export function refuseClusterFlags({ kubeconfig, context, as, asGroup }: ClusterFlags): void {
  if ((kubeconfig ?? context) !== undefined) throw new InputError('--kubeconfig and --context need --cluster');
  if (as !== undefined || asGroup?.length) throw new InputError('--as and --as-group need --cluster');
}

export function withSettingFlags(command: Command): Command {
  return command
    .addOption(
      repeatable('--exclude-namespace <name>', 'another namespace whose objects are never edited or refused', dnsLabel),
    )
    .addOption(
      repeatable('--pool-label <key>', "a label that names a node's pool, in place of the built-in list", labelKey),
    )
    .addOption(
      repeatable('--allow-node-label <key>', 'a reserved node label, or domain/*, that policies may add', keyOrDomain),
    );
}

export function excludeResourceOption(): Option {
  return repeatable(
    '--exclude-resource <name>',
    'a default resource that Chaperone is not given in the cluster, such as nodes',
  );
}

/** For commands that plan as the installed server does. */
export function withInstallFlags(command: Command): Command {
  withSettingFlags(command)
    .option('--chaperone-namespace <name>', 'the namespace that Chaperone is installed in', dnsLabel, DEFAULT_NAMESPACE)
    .addOption(repeatable('--resource <name>', 'another resource that Chaperone is given, such as widgets.example.com'))
    .addOption(excludeResourceOption());
  return withClusterFlags(command);
}

export function withExamples(command: Command, ...examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}
