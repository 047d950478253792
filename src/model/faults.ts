/** A fault is something wrong with one field of an object. */
import { quote } from './syntax.js';

export type FieldPath = readonly (string | number)[];

export interface Fault {
  readonly path: FieldPath;
  readonly message: string;
}

/** The search for faults stops at this many. Nobody reads more, and each takes time and memory. */
export const MAX_FAULTS = 1000;

/** The first lines of a list of faults, and one that says how many are left out. */
export function firstLines(lines: readonly string[], listed: number): string[] {
  if (lines.length <= listed) return [...lines];
  const atLeast = lines.length >= MAX_FAULTS ? 'at least ' : '';
  return [...lines.slice(0, listed), `and ${atLeast}${lines.length - listed} more`];
}

/** As in `spec.ports[0].name` and `metadata.labels["example.com/team"]`. */
function fieldName(path: FieldPath): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^\w{1,63}$/.test(step) ? `.${step}` : `[${quote(step)}]`;
  });
  return steps.join('').replace(/^\./, '');
}

export function formatFault({ path, message }: Fault): string {
  return `${fieldName(path)}: ${message}`;
}

export function annotationFault(key: string, message: string): Fault {
  return { path: ['metadata', 'annotations', key], message };
}

/** Other policy engines fill in `{{…}}`. A label cannot hold it, but an annotation would get the text as it is. */
export function templateWarning(path: FieldPath, value: string | undefined): string[] {
  const opensAt = value?.indexOf('{{') ?? -1;
  const message = 'looks like a template, but Chaperone has no variables and writes it literally';
  return opensAt >= 0 && value?.includes('}}', opensAt) ? [formatFault({ path, message })] : [];
}
