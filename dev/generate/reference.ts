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

/** A flag, an argument or a field. */
interface Entry {
  readonly name: string;
  /** Its type and its default, where it has them. */
  readonly notes: string[];
  readonly meaning: string;
}

/** A list that other sections link to, so that they need not repeat its entries. */
interface Section {
  readonly title: string;
  readonly introduction?: string;
  readonly entries: Entry[];
}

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

const code = (text: unknown): string => `\`${String(text)}\``;
const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1).replace(/[<*]/g, '\\$&');
const allOf = (items: string[]): string => new Intl.ListFormat('en-GB').format(items);
const oneOf = (items: string[]): string => new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(items);
const has = (entries: Entry[], entry: Entry): boolean => entries.some((each) => isDeepStrictEqual(each, entry));

function list(entries: Entry[]): string {
  return entries
    .map(({ name, notes, meaning }) => `- ${name}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}: ${meaning}`)
    .join('\n');
}

function sectionBlocks({ title, introduction = '', entries }: Section): string[] {
  return [`## ${title}`, introduction, list(entries)];
}

function commonEntries(lists: Entry[][]): Entry[] {
  return lists[0]!.filter((entry) => lists.every((entries) => has(entries, entry)));
}

/** Returns the entries that no section states. One that differs at all, as in its default, is not the same entry. */
function unstated(entries: Entry[], sections: Section[]): Entry[] {
  return entries.filter((entry) => !sections.some((section) => has(section.entries, entry)));
}

/** Returns a link to each section that states some of these entries. */
function linksTo(entries: Entry[], sections: Section[]): string[] {
  return sections.flatMap((section) => {
    const names = section.entries.filter((entry) => has(entries, entry)).map(({ name }) => name.replace(/ <.*>/, ''));
    if (names.length === 0) return [];
    const link = `[${section.title.replace(/ flags$/, '')}](#${section.title.toLowerCase().replaceAll(' ', '-')})`;
    return names.length === section.entries.length ? link : `${link} (only ${allOf(names)})`;
  });
}

function commandsPage(): string[] {
  const { commands } = createProgram('');
  const shared = sharedFlags(commands);
  return [
    '# Commands',
    'The package `kube-chaperone` installs one program as `chaperone` and as the plugin `kubectl chaperone`. ' +
      'It exits with 0 on success, 1 for a finding or a failed operation, and 2 for bad usage or input. ' +
      '`-o, --output` chooses one of the formats listed, of which the first is the default. ' +
      '`NO_COLOR` turns colour off, and `--help` gives examples.',
    ...commands.flatMap((command) => commandBlocks(command, shared)),
    ...shared.flatMap(sectionBlocks),
  ];
}

function sharedFlags(commands: readonly Command[]): Section[] {
  const connection = {
    title: 'Connection flags',
    introduction: 'Commands [find the cluster as kubectl does](connecting.md).',
    entries: flagEntries(withClusterFlags(new Command())),
  };
  const installation = {
    title: 'Installation flags',
    introduction:
      "A command takes the server's settings from the Deployment `chaperone`. If it cannot read that Deployment, " +
      'or when you work on files, pass the flags that the server has.',
    entries: unstated(flagEntries(withInstallFlags(new Command())), [connection]),
  };
  const files = { title: 'File flags', entries: flagEntries(withInputFlags(new Command())) };
  const rehearsals = commands.filter((command) => ['upgrade-check', 'drain-check'].includes(command.name()));
  const rehearsal = {
    title: 'Rehearsal flags',
    entries: unstated(commonEntries(rehearsals.map(flagEntries)), [installation, connection]),
  };
  return [rehearsal, files, installation, connection];
}

/** The subcommands of a group, such as `pools`, share its section. */
function commandBlocks(command: Command, shared: Section[]): string[] {
  const leaves = command.commands.length > 0 ? command.commands : [command];
  const entries = leaves.flatMap(flagEntries).filter((entry, index, all) => !has(all.slice(0, index), entry));
  const takersOf = (entry: Entry): Command[] => leaves.filter((leaf) => has(flagEntries(leaf), entry));
  const own = unstated(entries, shared).map((entry) => {
    const takers = takersOf(entry).map((leaf) => code(leaf.name()));
    return takers.length === leaves.length ? entry : { ...entry, notes: [...entry.notes, `for ${allOf(takers)}`] };
  });
  const formats = new Set(leaves.flatMap((leaf) => leaf.options.find(isOutput)?.argChoices ?? []));
  const links = linksTo(entries, shared);
  return [
    `## chaperone ${command.name()}`,
    ...leaves.map((leaf) => summaryOf(leaf, leaf !== command)),
    list(own),
    (formats.size > 0 ? `It prints ${oneOf([...formats].map(code))}. ` : '') +
      (links.length > 0 ? `It also takes the ${allOf(links).toLowerCase()} flags.` : ''),
  ];
}

/** The heading is all the usage there is for a command that has no arguments. */
function summaryOf(command: Command, isSubcommand: boolean): string {
  const usage = `${command.name()} ${command.usage().replace('[options]', '').trim()}`.trim();
  return isSubcommand || command.registeredArguments.length > 0
    ? `${code(usage)}: ${command.description()}.`
    : `${sentence(command.description())}.`;
}

function isOutput({ long }: Option): boolean {
  return long === '--output';
}

function flagEntries(command: Command): Entry[] {
  return [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((each) => ({ name: code(each.name()), notes: [], meaning: sentence(each.description) })),
    ...command
      .createHelp()
      .visibleOptions(command)
      .filter((option) => option.long !== '--help' && !isOutput(option))
      .map(optionEntry),
  ];
}

function optionEntry({ flags, defaultValue, description, argChoices }: Option): Entry {
  const hasDefault = defaultValue !== undefined && !Array.isArray(defaultValue);
  const choices = argChoices ? `: ${argChoices.map(code).join(', ')}` : '';
  return {
    name: code(flags),
    notes: hasDefault ? [`default ${code(defaultValue)}`] : [],
    meaning: sentence(description) + choices,
  };
}

function fieldsPage(): string[] {
  const kinds = policyCrds(policyKindsOf(BEHAVIOURS)).map(({ spec }: Json) => {
    const schema: Json = spec.versions[0].schema.openAPIV3Schema;
    const scope = spec.scope === 'Cluster' ? 'cluster-scoped' : 'namespaced';
    const summary = `${schema.description} It is ${scope}, and its short name is ${code(spec.names.shortNames[0])}.`;
    return { title: String(spec.names.kind), summary, entries: fieldEntries(schema.properties.spec, 'spec') };
  });
  const matchOf = (kind: string): Entry[] =>
    kinds.find(({ title }) => title === kind)!.entries.filter(({ name }) => name.startsWith('`spec.match.'));
  const everyKind = { title: 'Every kind', entries: commonEntries(kinds.map(({ entries }) => entries)) };
  const match = { title: 'Match', entries: matchOf('MetadataPolicy') };
  const stated: Section[] = [
    match,
    { title: 'Match by namespace', entries: unstated(matchOf('ClusterMetadataPolicy'), [match]) },
  ];
  const blocks = [
    '# Policy fields',
    'Every kind is in `chaperone.dev/v1alpha1`, and `kubectl explain` shows the same descriptions. A field that ' +
      'shows no type is a string, or holds the fields listed after it.',
    ...[everyKind, ...stated].flatMap(sectionBlocks),
  ];
  for (const { title, summary, entries } of kinds) {
    const links = linksTo(entries, stated);
    const introduction = links.length > 0 ? `${summary} It has the fields of ${allOf(links)}.` : summary;
    const section = { title, introduction, entries: unstated(entries, [everyKind, ...stated]) };
    blocks.push(...sectionBlocks(section));
    stated.push(section);
  }
  return blocks;
}

/** Where two neighbouring lists have items of the same form, as `labels` and `annotations` do, one states their fields. */
function fieldEntries(schema: Json, path: string): Entry[] {
  const fields = Object.entries<Json>(schema.properties ?? {});
  return fields.flatMap(([name, field]) => {
    const at = `${path}.${name}`;
    const fallback = 'default' in field ? [`default ${code(field.default)}`] : [];
    const notes = [...typeOf(field), ...(schema.required?.includes(name) ? ['required'] : fallback)];
    const entry = { name: code(at), notes, meaning: String(field.description) };
    if (isSelector(field)) return [entry];
    const [first] = fields.find(([, other]) => isDeepStrictEqual(other.items, field.items))!;
    if (field.items?.properties && first !== name) {
      return [{ ...entry, meaning: `${entry.meaning} Its items have the same fields as those of ${code(first)}.` }];
    }
    return [entry, ...fieldEntries(field, at), ...fieldEntries(field.items ?? {}, `${at}[]`)];
  });
}

function isSelector(field: Json): boolean {
  return field.properties?.matchLabels !== undefined;
}

function typeOf(field: Json): string[] {
  if (field.enum) return [oneOf(field.enum.map(code))];
  if (field['x-kubernetes-int-or-string']) return ['integer or percentage'];
  if (isSelector(field)) return ['label selector'];
  if (field.additionalProperties) return ['map'];
  if (field.type === 'array') return ['list'];
  return field.type === 'string' || field.type === 'object' ? [] : [field.type];
}
