import { compareText } from '../../model/json.js';

/** The parts of a finding that stay the same when its file is edited or its message is reworded. */
export interface Identity {
  /** `Kind/namespace/name`, or `Kind/name` for a cluster-scoped object. */
  readonly object: string;
  /** The policy, or the annotation, that gives the finding. */
  readonly by: string;
  /** One CamelCase word, such as `MissingRequired`. */
  readonly reason: string;
  /** The label or annotation that it is about, if any. */
  readonly key?: string | undefined;
  readonly at?: 'label' | 'annotation' | undefined;
  /** Set if the finding is about objects that this one would create. It is their kind, such as `Pod`. */
  readonly on?: string | undefined;
}

/** One thing that is wrong under the policies. */
export interface Finding extends Identity {
  readonly severity: 'error' | 'warning';
  readonly message: string;
  /** `file:line`, for an object that was read from a file. */
  readonly source?: string;
}

/** What a check has looked at. */
export interface Judged {
  /** The objects and policies, each with the number of its manifests. */
  readonly objects: ReadonlyMap<string, number>;
  /** Whether the check had everything that decides this finding: its policy, and any Namespace or PDB involved. */
  hadAllFor(finding: Identity): boolean;
  /** Whether the check would have met this object if it existed. */
  isInScope(object: string): boolean;
}

export interface CheckReport {
  readonly judged: Judged;
  readonly findings: Finding[];
  /** How often each identity was found. Identical manifests give only one finding, but each counts here. */
  readonly counts?: ReadonlyMap<string, number>;
  /** Warnings about what the input lacks, such as a Namespace. */
  readonly warnings: readonly string[];
  readonly objects: number;
  readonly policies: number;
}

export const UNREADABLE = 'Unreadable';
export const NOT_JUDGED = 'NotJudged';
export const IMMUTABLE = 'Immutable';

export function isIncomplete({ reason }: Finding): boolean {
  return reason === UNREADABLE || reason === NOT_JUDGED;
}

export function identityOf({ object, by, reason, key, at, on }: Identity): string {
  return JSON.stringify([object, by, reason, key ?? '', at ?? '', on ?? '']);
}

/** Without repeats, errors first, and in an order that does not depend on that of the input. */
export function inOrder(findings: readonly Finding[]): Finding[] {
  const keyed = findings.map((finding): [string, Finding] => {
    const { severity, object, by, reason, message, source } = finding;
    return [[severity, object, by, reason, message, source, finding.key].join('\n'), finding];
  });
  return [...new Map(keyed)].sort(([a], [b]) => compareText(a, b)).map(([, finding]) => finding);
}
