/** What `chaperone report -o json` prints. */

/** An object counts once in a row, so `judged` is the sum of the other three. */
export interface Counts {
  readonly judged: number;
  readonly compliant: number;
  readonly failing: number;
  readonly exempt: number;
}

/** One key in one namespace. */
export interface CoverageRow extends Counts {
  /** Empty for cluster-scoped objects, except that a Namespace is counted under its own name. */
  readonly namespace: string;
  /** As the policy has it, so it may have wildcards. */
  readonly key: string;
  readonly type: 'label' | 'annotation';
  /** The running pods that the key is judged on, and those of them that comply as they are stored. */
  readonly pods: { readonly running: number; readonly compliant: number };
  /** How many of the judged objects have each value, good or bad. Under a key with wildcards, it is `key=value`. */
  readonly values: Record<string, number>;
  /** The objects whose value is not in `values`: it is a Secret's annotation, or the row has too many values. */
  readonly unlistedValues: number;
  /** The policies that judged the objects. */
  readonly policies: string[];
  /** The exemptions that the exempt objects have, as indexes into the report's. */
  readonly exemptions: number[];
}

/** An entry of a policy's `require.exempt`. */
export interface ReportedExemption {
  readonly policy: string;
  readonly kind?: string;
  readonly namespace?: string;
  readonly name: string;
  readonly reason: string;
  readonly until?: string;
  readonly ended: boolean;
}

export interface CoverageReport {
  readonly time: string;
  /** The API server's URL, or `files`. */
  readonly cluster: string;
  /** Set if the report is of one namespace. */
  readonly namespace?: string;
  readonly complete: boolean;
  /** Why it is not complete. */
  readonly gaps: string[];
  /**
   * The policies that have requirements. One from a manifest has no generation. `copy` marks one that was passed in,
   * and may differ from what the cluster stores.
   */
  readonly policies: { readonly name: string; readonly generation?: number; readonly copy?: true }[];
  /** No policy applies in these. */
  readonly excludedNamespaces: string[];
  readonly coverage: CoverageRow[];
  /** The same for forbidden keys, where a failing object is one that has the key. */
  readonly forbidden: CoverageRow[];
  readonly exemptions: ReportedExemption[];
}
