/** Findings as a JUnit report: a test case for each finding, and one that passes for each object that has none. */
import XMLBuilder from 'fast-xml-builder';
import type { Finding } from '../../analysis/check/finding.js';
import { compareText } from '../../model/json.js';
import { printable } from '../../terminal/output.js';
import { fails, titleOf, type Outcome } from './outcome.js';

interface TestCase {
  readonly $classname: string;
  readonly $name: string;
  readonly failure?: object;
  readonly skipped?: string;
  readonly 'system-out'?: string;
}

export function toJunit({ findings, baseline, judged }: Outcome, strict: boolean | undefined): string {
  const accepted = baseline?.accepted ?? [];
  const troubled = new Set([...findings, ...accepted].map(({ object }) => object));
  const passed = [...judged.objects.keys()].filter((object) => !troubled.has(object)).sort(compareText);
  const seen = new Map<string, number>();
  const caseOf = (finding: Finding): TestCase => {
    // GitLab shows only one of the cases that share a name, as the findings of several overlays do.
    const id = `${finding.object}\n${titleOf(finding)}`;
    const repeat = (seen.get(id) ?? 0) + 1;
    seen.set(id, repeat);
    return { $classname: asText(finding.object), $name: asText(titleOf(finding) + (repeat > 1 ? ` #${repeat}` : '')) };
  };
  const cases: TestCase[] = [
    ...findings.map((finding) => {
      const failure = { $type: finding.reason, $message: asText(finding.message), '#text': detailOf(finding) };
      return { ...caseOf(finding), ...(fails(finding, strict) ? { failure } : { 'system-out': detailOf(finding) }) };
    }),
    ...accepted.map((finding) => ({ ...caseOf(finding), skipped: `in the baseline: ${detailOf(finding)}` })),
    ...passed.map((object) => ({ $classname: asText(object), $name: 'no findings' })),
  ];
  const failures = cases.filter(({ failure }) => failure).length;
  const totals = { $name: 'chaperone check', $tests: cases.length, $failures: failures, $errors: 0 };
  const builder = new XMLBuilder({
    format: true,
    ignoreAttributes: false,
    attributeNamePrefix: '$',
    suppressEmptyNode: true,
    suppressBooleanAttributes: false,
  });
  return builder.build({
    '?xml': { $version: '1.0', $encoding: 'UTF-8' },
    testsuites: { ...totals, testsuite: { ...totals, $skipped: accepted.length, testcase: cases } },
  });
}

function detailOf({ source, severity, message }: Finding): string {
  return asText(`${source === undefined ? '' : `${source}: `}${severity}: ${message}`);
}

/** XML 1.0 has no way to write a control character, half of a surrogate pair, U+FFFE or U+FFFF. */
function asText(text: string): string {
  return printable(text).replace(/[\p{Surrogate}\ufffe\uffff]/gu, '\ufffd');
}
