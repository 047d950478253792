/** The reference pages, written from the command line's grammar and the policy schemas. */
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { Command, type Option } from 'commander';
import { format, resolveConfig } from 'prettier';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { withClusterFlags, withInstallFlags } from '../../src/commands/flags.js';
import { withInputFlags } from '../../src/commands/inputs.js';
import { createProgram } from '../../src/commands/program.js';
import { policyKindsOf } from '../../src/engine/policies/registry.js';
import { policyCrds } from './crds.js';
import type { Json } from '../control-plane/connection.js';

const NOTICE = '<!-- Written by `npm run generate`. Change the source, not this page. -->';

/** The cells of a table's row. The first names the flag or field. */
type Row = string[];

/** A table that later sections link to, so that they need not repeat its rows. */
interface Section {
  readonly title: string;
  readonly rows: Row[];
}

const FLAG_HEADING = ['Argument or flag', 'Default', 'Meaning'];
const FIELD_HEADING = ['Field', 'Type', 'Default', 'Meaning'];

/** Returns the text of each page, by its path. */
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

/** Returns the empty string if there are no rows. */
function table(heading: Row, rows: Row[]): string {
  if (rows.length === 0) return '';
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [heading, heading.map(() => '---'), ...rows].map(line).join('\n');
}

const code = (text: unknown): string => `\`${String(text)}\``;
const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1).replace(/[<*]/g, '\\$&');
const listOf = (items: string[]): string => new Intl.ListFormat('en-GB').format(items);
const has = (rows: Row[], row: Row): boolean => rows.some((each) => isDeepStrictEqual(each, row));

/** Returns the rows that no section states. A row that differs in any cell, such as its default, is not the same row. */
function unstated(rows: Row[], sections: Section[]): Row[] {
  return rows.filter((row) => !sections.some((section) => has(section.rows, row)));
}

/** Returns a sentence that links to the sections that state some of these rows, or the empty string if none does. */
function seeAlso(opening: string, rows: Row[], sections: Section[]): string {
  const links = sections.flatMap((section) => {
    const names = section.rows.filter((row) => has(rows, row)).map(([name]) => name!);
    if (names.length === 0) return [];
    const link = `[${section.title}](#${section.title.toLowerCase().replaceAll(' ', '-')})`;
    return names.length === section.rows.length ? link : `${link} (only ${listOf(names)})`;
  });
  return links.length === 0 ? '' : `${opening} ${listOf(links)}.`;
}

function commandsPage(): string[] {
  const shared = sharedFlags();
  return [
    '# Commands',
    'The package `kube-chaperone` installs one program as `chaperone` and as the plugin `kubectl chaperone`. ' +
      'It exits with 0 on success, 1 for a finding or a failed operation, and 2 for bad usage or input. ' +
      'Colour and progress appear only on a terminal, and `NO_COLOR` turns colour off. `--help` gives examples.',
    ...createProgram('').commands.flatMap((command) => commandBlocks(command, ['chaperone'], shared)),
    ...shared.flatMap(({ title, introduction, rows }) => [`## ${title}`, introduction, table(FLAG_HEADING, rows)]),
  ];
}

function sharedFlags(): (Section & { readonly introduction: string })[] {
  const connection = {
    title: 'Connection flags',
    introduction: 'Commands [find the cluster as kubectl does](connecting.md).',
    rows: flagRows(withClusterFlags(new Command())),
  };
  const installation = {
    title: 'Installation flags',
    introduction:
      "A command that reads a cluster plans with the server's settings, which it takes from the Deployment " +
      '`chaperone`. If it cannot read that Deployment, it warns and uses the defaults. Then, or when you work ' +
      'on files, pass the flags that the server has.',
    rows: unstated(flagRows(withInstallFlags(new Command())), [connection]),
  };
  const files = {
    title: 'File flags',
    introduction: 'Commands [read files as kubectl does](preview.md#how-files-are-read).',
    rows: flagRows(withInputFlags(new Command())),
  };
  return [files, installation, connection];
}

/** The flags that all the subcommands of a command have are stated once, under that command. */
function commandBlocks(command: Command, parents: string[], shared: Section[], inherited: Row[] = []): string[] {
  const path = [...parents, command.name()];
  const title = path.join(' ');
  const isGroup = command.commands.length > 0;
  const all = isGroup ? commonRows(command.commands.map(flagRows)) : flagRows(command);
  const rows = all.filter((row) => !has(inherited, row));
  return [
    `${'#'.repeat(path.length)} ${title}`,
    isGroup
      ? 'These flags apply to every subcommand.'
      : `${code(`${title} ${command.usage()}`)}: ${command.description()}.`,
    table(FLAG_HEADING, unstated(rows, shared)),
    seeAlso('It also takes', rows, shared),
    ...command.commands.flatMap((child) => commandBlocks(child, path, shared, rows)),
  ];
}

function commonRows(tables: Row[][]): Row[] {
  return tables[0]!.filter((row) => tables.every((rows) => has(rows, row)));
}

function flagRows(command: Command): Row[] {
  return [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((each) => [code(each.name()), '', sentence(each.description)]),
    ...command
      .createHelp()
      .visibleOptions(command)
      .filter(({ long }) => long !== '--help')
      .map(optionRow),
  ];
}

function optionRow({ flags, defaultValue, description, argChoices }: Option): Row {
  const hasDefault = defaultValue !== undefined && !Array.isArray(defaultValue);
  const choices = argChoices ? `: ${argChoices.map(code).join(', ')}` : '';
  return [code(flags), hasDefault ? code(defaultValue) : '', sentence(description) + choices];
}

function fieldsPage(): string[] {
  const kinds = policyCrds(policyKindsOf(BEHAVIOURS)).map(({ spec }: Json) => {
    const schema: Json = spec.versions[0].schema.openAPIV3Schema;
    const scope = spec.scope === 'Cluster' ? 'cluster-scoped' : 'namespaced';
    const summary = `${schema.description} It is ${scope}, and its short name is ${code(spec.names.shortNames[0])}.`;
    return { title: String(spec.names.kind), summary, rows: fieldRows(schema.properties.spec, 'spec') };
  });
  const matchOf = (kind: string): Row[] =>
    kinds.find(({ title }) => title === kind)!.rows.filter(([name]) => name!.startsWith('`spec.match.'));
  const match = { title: 'Match', rows: matchOf('MetadataPolicy') };
  const stated: Section[] = [
    { title: 'Every kind', rows: commonRows(kinds.map(({ rows }) => rows)) },
    match,
    { title: 'Match by namespace', rows: unstated(matchOf('ClusterMetadataPolicy'), [match]) },
  ];
  const blocks = [
    '# Policy fields',
    'Every kind is in `chaperone.dev/v1alpha1`, and `kubectl explain` shows the same descriptions. A selector has ' +
      "Kubernetes' `matchLabels` and `matchExpressions`. For `status`, see [Status and Events](status.md).",
    ...stated.flatMap(({ title, rows }) => [`## ${title}`, table(FIELD_HEADING, rows)]),
  ];
  for (const { title, summary, rows } of kinds) {
    const own = unstated(rows, stated);
    blocks.push(
      `## ${title}`,
      `${summary} ${seeAlso('It shares the fields under', rows, stated)}`,
      table(FIELD_HEADING, own),
    );
    stated.push({ title, rows: own });
  }
  return blocks;
}

function fieldRows(schema: Json, path: string): Row[] {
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
