/** The reference pages, written from the command line's grammar and the policy schemas. */
import { fileURLToPath } from 'node:url';
import type { Command, Option } from 'commander';
import { format, resolveConfig } from 'prettier';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { createProgram } from '../../src/commands/program.js';
import { policyKindsOf } from '../../src/engine/policies/registry.js';
import { policyCrds } from './crds.js';
import type { Json } from '../control-plane/connection.js';

const NOTICE = '<!-- Written by `npm run generate`. Change the source, not this page. -->';

/** By path. */
export async function referencePages(): Promise<Map<string, string>> {
  const pages = new Map<string, string>();
  for (const [name, blocks] of Object.entries({ 'commands.md': commandsPage(), 'policy-fields.md': fieldsPage() })) {
    const filepath = fileURLToPath(new URL(`../../docs/${name}`, import.meta.url));
    pages.set(
      filepath,
      await format([NOTICE, ...blocks].join('\n\n'), { ...(await resolveConfig(filepath)), filepath }),
    );
  }
  return pages;
}

function table(heading: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [heading, heading.map(() => '---'), ...rows].map(line).join('\n');
}

const code = (text: unknown): string => `\`${String(text)}\``;
const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1).replace(/[<*]/g, '\\$&');

function commandsPage(): string[] {
  return [
    '# Commands',
    'The package `kube-chaperone` has two names for one program: `chaperone`, and `kubectl-chaperone`, which kubectl ' +
      'runs as `kubectl chaperone`. Commands that need a cluster [find it as kubectl does](connecting.md). ' +
      'Colour and progress appear only on a terminal, and `NO_COLOR` turns colour off.',
    table(
      ['Exit code', 'Meaning'],
      [
        ['0', 'Success'],
        ['1', 'A finding, or a failed operation'],
        ['2', 'Bad usage or input'],
      ],
    ),
    ...createProgram('').commands.flatMap((command) => commandBlocks(command, 'chaperone')),
  ];
}

function commandBlocks(command: Command, parent: string): string[] {
  const name = `${parent} ${command.name()}`;
  if (command.commands.length > 0) return command.commands.flatMap((child) => commandBlocks(child, name));
  const rows = [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((each) => [code(each.name()), '', sentence(each.description)]),
    ...command
      .createHelp()
      .visibleOptions(command)
      .filter(({ long }) => long !== '--help')
      .map(optionRow),
  ];
  const examples = examplesOf(command);
  return [
    `## ${name}`,
    `${code(`${name} ${command.usage()}`)}: ${command.description()}.`,
    table(['Argument or flag', 'Default', 'Meaning'], rows),
    ...(examples === '' ? [] : [`\`\`\`sh\n${examples}\n\`\`\``]),
  ];
}

function optionRow({ flags, defaultValue, description, argChoices }: Option): string[] {
  const hasDefault = defaultValue !== undefined && !Array.isArray(defaultValue);
  const choices = argChoices ? `: ${argChoices.map(code).join(', ')}` : '';
  return [code(flags), hasDefault ? code(defaultValue) : '', sentence(description) + choices];
}

function examplesOf(command: Command): string {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return (help.split('\nExamples:\n')[1] ?? '').replace(/^ {2}/gm, '').trim();
}

function fieldsPage(): string[] {
  const crds: Json[] = policyCrds(policyKindsOf(BEHAVIOURS));
  const schemaOf = (crd: Json): Json => crd.spec.versions[0].schema.openAPIV3Schema;
  const heading = ['Field', 'Type', 'Default', 'Meaning'];
  return [
    '# Policy fields',
    'Every kind is in `chaperone.dev/v1alpha1`, and `kubectl explain` shows the same descriptions. A selector has ' +
      "Kubernetes' `matchLabels` and `matchExpressions`. For `status`, see [Status and Events](status.md).",
    ...crds.flatMap((crd) => [
      `## ${crd.spec.names.kind}`,
      `${schemaOf(crd).description} ${crd.spec.scope === 'Cluster' ? 'Cluster-scoped' : 'Namespaced'}; short name ${code(crd.spec.names.shortNames[0])}.`,
      table(heading, fieldRows(schemaOf(crd).properties.spec, 'spec')),
    ]),
  ];
}

function fieldRows(schema: Json, path: string): string[][] {
  return Object.entries<Json>(schema.properties ?? {}).flatMap(([name, field]) => {
    const at = `${path}.${name}`;
    const fallback = schema.required?.includes(name) ? 'required' : 'default' in field ? code(field.default) : '';
    const inner = isSelector(field) ? [] : [...fieldRows(field, at), ...fieldRows(field.items ?? {}, `${at}[]`)];
    return [[code(at), typeOf(field), fallback, field.description], ...inner];
  });
}

function isSelector(field: Json): boolean {
  return field.properties?.matchLabels !== undefined;
}

function typeOf(field: Json): string {
  if (field.enum) return field.enum.map(code).join(', ');
  if (field['x-kubernetes-int-or-string']) return 'integer or percentage';
  if (isSelector(field)) return 'selector';
  if (field.additionalProperties) return 'map';
  return field.type === 'array' ? 'list' : field.type;
}
