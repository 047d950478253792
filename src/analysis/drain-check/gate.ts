/** Whether a report passes: `--ignore` and `--fail-on`, applied on top of what the rehearsal found. */
import { parseKey } from '../../model/keys.js';
import { matchesPattern } from '../../model/wildcard.js';
import {
  DRAIN_REASONS,
  byVerdict,
  verdictOf,
  type DrainFinding,
  type DrainReport,
  type DrainVerdict,
  type UpgradeReport,
} from './report.js';

export interface GateOptions {
  /** Each as `REASON:NAMESPACE/NAME`. */
  readonly ignore?: readonly string[] | undefined;
  readonly failOn?: readonly string[] | undefined;
}

/** `passed` is whether the command exits with 0. */
export type Gated<Report> = Report & { readonly passed: boolean };

const PASSING: readonly DrainVerdict[] = ['Drains', 'Waits'];
const REASONS = Object.keys(DRAIN_REASONS).sort();
const RULE = /^([^:/\s]+):([^:/\s]+\/[^:/\s]+)$/;

export function reasonFault(reason: string): string | undefined {
  if (REASONS.includes(reason)) return undefined;
  const meant = REASONS.find((each) => each.toLowerCase() === reason.toLowerCase());
  const hint = meant ? `did you mean ${meant}?` : `the reasons are ${REASONS.join(', ')}.`;
  return `${JSON.stringify(reason)} is not a reason; ${hint}`;
}

export function ignoreFault(rule: string): string | undefined {
  const [, reason] = RULE.exec(rule) ?? [];
  if (reason === undefined) return 'It must be REASON:NAMESPACE/NAME, such as Downtime:shop/web or Downtime:dev-*/*.';
  return REASONS.some((each) => matchesPattern(reason, each)) ? undefined : reasonFault(reason);
}

export class Gate {
  /** The rules of `ignore` that have accepted nothing so far. */
  readonly unused: Set<string>;
  private readonly rules: readonly { text: string; reason: string; name: string }[];
  private readonly failOn: readonly string[];

  constructor({ ignore = [], failOn = [] }: GateOptions) {
    this.unused = new Set(ignore);
    this.failOn = failOn;
    this.rules = ignore.map((text) => {
      const [, reason = '', name = ''] = RULE.exec(text) ?? [];
      return { text, reason, name };
    });
  }

  drains({ nodes, rehearsals, unread }: DrainReport): Gated<DrainReport> {
    const judged = nodes.map((node) => {
      const findings = this.accept(node.findings);
      return { ...node, verdict: verdictOf(findings, unread.length === 0), findings };
    });
    const passed = unread.length === 0 && judged.every(({ verdict, findings }) => this.passes(verdict, findings));
    return { nodes: judged.sort(byVerdict), rehearsals, unread, passed };
  }

  upgrade(report: UpgradeReport): Gated<UpgradeReport> {
    const findings = this.accept(report.findings);
    const isAllRead = report.unread.length === 0;
    const pools = report.pools.map((each) => {
      const own = findings.filter(({ pools }) => pools.includes(each.pool));
      return { ...each, verdict: verdictOf(own, isAllRead) };
    });
    const verdict = verdictOf(findings, isAllRead);
    return { ...report, verdict, pools, findings, passed: this.passes(verdict, findings) };
  }

  /** The findings, with those that a rule names marked as accepted. */
  private accept<Finding extends DrainFinding>(findings: readonly Finding[]): readonly Finding[] {
    if (this.rules.length === 0) return findings;
    return findings.map((finding) => {
      const names = namesIn(finding);
      const rules = this.rules.filter(
        ({ reason, name }) =>
          matchesPattern(reason, finding.reason) && names.some((each) => matchesPattern(name, each)),
      );
      for (const { text } of rules) this.unused.delete(text);
      return rules.length > 0 ? { ...finding, accepted: true } : finding;
    });
  }

  private passes(verdict: DrainVerdict, findings: readonly DrainFinding[]): boolean {
    return (
      PASSING.includes(verdict) && !findings.some(({ reason, accepted }) => !accepted && this.failOn.includes(reason))
    );
  }
}

/** The `namespace/name` of a finding's workload, or of its pod if it has none, and those of its budgets. */
function namesIn({ workload, pod, budgets }: DrainFinding): string[] {
  const key = workload ?? (pod ? `Pod/${pod}` : undefined);
  if (key === undefined) return [];
  const { namespace, name } = parseKey(key);
  return [name, ...budgets].map((each) => `${namespace}/${each}`);
}
