/** From the text of a file to its documents: YAML between `---` lines, or JSON objects one after another. */

import type { FieldPath } from '../model/faults.js';
import { MAX_ALIAS_BYTES, MAX_DEPTH, MAX_YAML_DOCUMENTS, TOO_DEEP } from './limits.js';
import { ParseFault } from './parse-fault.js';
import { countLines } from './text.js';
import { lineIn, parseYaml, type AliasBudget, type Place } from './yaml.js';

export interface ParsedDocument {
  readonly value: unknown;
  readonly lineOf: (path: FieldPath) => number;
}

interface Section {
  readonly text: string;
  readonly line: number;
}

/** Empty documents are left out. A fault in one document does not hide the next. */
export function* parseStream(text: string, exactKeys = false): Generator<ParsedDocument | ParseFault> {
  const budget = { bytes: MAX_ALIAS_BYTES };
  const sections = [...sectionsOf(text)];
  const excess = sections[MAX_YAML_DOCUMENTS];
  if (excess) {
    yield new ParseFault(excess.line, `more than ${MAX_YAML_DOCUMENTS} documents in one file`);
    return;
  }
  for (const section of sections) {
    try {
      yield* parseSection(section, budget, exactKeys);
    } catch (error) {
      if (!(error instanceof ParseFault)) throw error;
      yield error;
    }
  }
}

/** kubectl cuts at every line that starts with `---`, before it parses anything. */
function* sectionsOf(text: string): Generator<Section> {
  let line = 1;
  for (const part of text.split(/(?<=\n)(?=---)/, MAX_YAML_DOCUMENTS + 1)) {
    yield { text: part, line };
    line += countLines(part);
  }
}

function* parseSection(section: Section, budget: AliasBudget, exactKeys: boolean): Generator<ParsedDocument> {
  const separator = /^---[^\n]*/.exec(section.text)?.[0] ?? '';
  if (!/^(?:---[ \t]*(?:#|$)|$)/.test(separator)) throw new ParseFault(section.line, 'only a comment may follow "---"');
  const body = { text: section.text.slice(separator.length), line: section.line };

  const objects = jsonObjectsOf(body, exactKeys);
  if (objects) {
    yield* objects;
    return;
  }
  const root = parseYaml(body.text, body.line, budget, exactKeys);
  if (root.value !== null) yield { value: root.value, lineOf: (path) => lineIn(root, path) };
}

/** Undefined unless the section is JSON from its start. YAML's flow style begins with a brace too. */
function jsonObjectsOf({ text, line: firstLine }: Section, exactKeys: boolean): ParsedDocument[] | undefined {
  const documents: ParsedDocument[] = [];
  const content = /[^ \t\n]/g;
  let line = firstLine;
  let end = 0;
  for (let next = content.exec(text); next; next = content.exec(text)) {
    line += countLines(text.slice(end, next.index));
    end = next[0] === '{' ? endOfObject(text, next.index, line) : next.index;
    const source = text.slice(next.index, end);
    try {
      documents.push({ value: JSON.parse(source), lineOf: lazyLines({ text: source, line }) });
    } catch {
      if (documents.length > 1 || (documents.length === 1 && next[0] === '{')) {
        throw new ParseFault(line, 'what starts here is not a valid JSON object');
      }
      return undefined;
    }
    // JSON.parse keeps the last of a repeated key, and says nothing.
    if (exactKeys) parseYaml(source, line, { bytes: 0 }, true);
    line += countLines(source);
    content.lastIndex = end;
  }
  return documents;
}

function endOfObject(text: string, start: number, line: number): number {
  let depth = 0;
  let quoted = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') quoted = !quoted;
    else if (quoted) at += character === '\\' ? 1 : 0;
    else if (character === '{' || character === '[') depth++;
    else if (character === '}' || character === ']') depth--;
    if (depth === 0) return at + 1;
    if (depth > MAX_DEPTH) throw new ParseFault(line, TOO_DEEP);
  }
  return text.length;
}

/** JSON.parse is far faster than the YAML parser but keeps no positions, so those are found when first asked for. */
function lazyLines({ text, line }: Section): ParsedDocument['lineOf'] {
  let place: Place | undefined;
  const findPlaces = (): Place => {
    try {
      return parseYaml(text, line, { bytes: 0 });
    } catch (error) {
      if (error instanceof ParseFault) return { line };
      throw error;
    }
  };
  return (path) => (path.length === 0 ? line : lineIn((place ??= findPlaces()), path));
}
