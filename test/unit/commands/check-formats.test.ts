import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Ajv from 'ajv';
import { afterAll, afterEach, describe, expect, it, vi } from 'vitest';
import type { Finding } from '../../../src/analysis/check/finding.js';
import { toJunit } from '../../../src/commands/check/junit.js';
import type { Outcome } from '../../../src/commands/check/outcome.js';
import { toSarif } from '../../../src/commands/check/sarif.js';

const finding = (fields: Partial<Finding> = {}): Finding => ({
  object: 'Deployment/shop/web',
  by: 'ClusterMetadataPolicy/billing',
  severity: 'error',
  reason: 'MissingRequired',
  key: 'team',
  at: 'label',
  message: 'it is missing',
  ...fields,
});
const outcome = (findings: Finding[], accepted: Finding[] = []): Outcome => ({
  findings,
  baseline: { accepted, fixed: [], notJudged: [] },
  warnings: [],
  objects: 2,
  policies: 1,
  judged: {
    objects: new Map(['Deployment/shop/web', 'Service/shop/web'].map((object) => [object, 1])),
    hadAllFor: () => true,
    isInScope: () => true,
  },
});

describe('SARIF', () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'chaperone-sarif-')));
  afterAll(() => rmSync(root, { recursive: true }));
  afterEach(() => vi.restoreAllMocks());
  const schema = createRequire(import.meta.url)('@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json');

  function resultsOf(...findings: Finding[]) {
    const log = toSarif(outcome(findings, [finding({ key: 'old' })]), false);
    const ajv = new Ajv({ schemaId: 'auto', validateSchema: false, meta: false, format: 'full' });
    expect([ajv.validate(schema, JSON.parse(JSON.stringify(log))), ajv.errors]).toEqual([true, null]);
    return log.runs[0]!.results!;
  }

  it('is valid with no findings, and leaves out those of the baseline', () => {
    expect(resultsOf()).toEqual([]);
  });

  it('places each finding in a file, relative to the repository', () => {
    for (const folder of ['.git', 'deploy/prod']) mkdirSync(join(root, folder), { recursive: true });
    writeFileSync(join(root, 'deploy/prod/kustomization.yml'), '');
    vi.spyOn(process, 'cwd').mockReturnValue(join(root, 'deploy'));
    const sources = [
      './my app/a#1:é.yaml:12',
      `${root}/b.yaml:3`,
      '/elsewhere/c.yaml:4',
      `<kustomize ${root}/deploy/prod>:90`,
      '<stdin>:7',
      undefined,
    ];
    const places = resultsOf(...sources.map((source) => finding({ source }))).map(({ locations }) => {
      const { artifactLocation, region } = locations![0]!.physicalLocation!;
      return `${artifactLocation!.uri} ${region!.startLine}`;
    });
    expect(places).toEqual([
      'deploy/my%20app/a%231%3A%C3%A9.yaml 12',
      'b.yaml 3',
      'file:///elsewhere/c.yaml 4',
      'deploy/prod/kustomization.yml 1',
      'objects/Deployment/shop/web 1',
      'objects/Deployment/shop/web 1',
    ]);
  });

  it('keeps a fingerprint when the line or the words change', () => {
    const [first, moved, other] = resultsOf(
      finding({ source: 'a.yaml:1' }),
      finding({ source: 'a.yaml:9', message: 'it is wrong' }),
      finding({ source: 'a.yaml:1', on: 'Pod' }),
    ).map(({ partialFingerprints }) => partialFingerprints);
    expect(moved).toEqual(first);
    expect(other).not.toEqual(first);
  });

  it("makes no link or placeholder of users' text", () => {
    const [result] = resultsOf(finding({ object: 'Role/a', by: 'p', message: '{0} \\[x](https://example.com)' }));
    expect(result!.message.text).toBe('Role/a: {{0}} \\\\\\[x\\](https://example.com) (p)');
  });
});

describe('JUnit', () => {
  const warning = finding({ severity: 'warning', reason: 'KeptExisting' });

  // The expected text is valid under junit-10.xsd, the schema of Jenkins' xUnit plugin.
  it("has a case for each finding and each clean object, and keeps users' text as text", () => {
    const odd = finding({ message: '<a> &amp; "]]>" \u0000\ud800\uffff', source: 'a.yaml:1' });
    expect(toJunit(outcome([odd, finding({ message: 'true' }), warning], [finding({ on: 'Pod' })]), false))
      .toMatchInlineSnapshot(`
      "<?xml version="1.0" encoding="UTF-8"?>
      <testsuites name="chaperone check" tests="5" failures="2" errors="0">
        <testsuite name="chaperone check" tests="5" failures="2" errors="0" skipped="1">
          <testcase classname="Deployment/shop/web" name="MissingRequired: label team (ClusterMetadataPolicy/billing)">
            <failure type="MissingRequired" message="&lt;a&gt; &amp;amp; &quot;]]&gt;&quot; \\x00��">a.yaml:1: error: &lt;a&gt; &amp;amp; &quot;]]&gt;&quot; \\x00��</failure>
          </testcase>
          <testcase classname="Deployment/shop/web" name="MissingRequired: label team (ClusterMetadataPolicy/billing) #2">
            <failure type="MissingRequired" message="true">error: true</failure>
          </testcase>
          <testcase classname="Deployment/shop/web" name="KeptExisting: label team (ClusterMetadataPolicy/billing)">
            <system-out>warning: it is missing</system-out>
          </testcase>
          <testcase classname="Deployment/shop/web" name="MissingRequired: label team on each Pod (ClusterMetadataPolicy/billing)">
            <skipped>in the baseline: error: it is missing</skipped>
          </testcase>
          <testcase classname="Service/shop/web" name="no findings"/>
        </testsuite>
      </testsuites>
      "
    `);
  });

  it('fails a warning under --strict', () => {
    expect(toJunit(outcome([warning]), true)).toContain('failures="1"');
  });
});
