import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { parseObjects } from '../../dev/control-plane/api.js';
import { chartFiles } from '../../dev/generate/chart-files.js';
import { CHART_DIR, MANIFESTS_DIR } from '../../dev/generate/render-chart.js';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { policyKindsOf } from '../../src/engine/policies/registry.js';
import { policyCrds } from '../../dev/generate/crds.js';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const installed = parseObjects(read(MANIFESTS_DIR, 'install.yaml'));
const ofKind = (pattern: RegExp) => installed.filter(({ kind }) => pattern.test(kind));
const STALE = 'out of date: run `npm run generate`';

describe('the chart', () => {
  it('has the CRDs and resources of the source code', () => {
    const dir = join(CHART_DIR, 'files');
    const names = readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.yaml'));
    expect(new Map(names.map((name) => [name, read(dir, name)])), STALE).toEqual(chartFiles());
  });

  it('has the version of the package', () => {
    const { version } = JSON.parse(read(MANIFESTS_DIR, '../package.json'));
    expect(parse(read(CHART_DIR, 'Chart.yaml'))).toMatchObject({ version, appVersion: version });
  });

  it('has every value in the manual', () => {
    const manual = read(MANIFESTS_DIR, '../docs/install.md');
    const { properties } = JSON.parse(read(CHART_DIR, 'values.schema.json'));
    const paths = Object.keys(parse(read(CHART_DIR, 'values.yaml'))).flatMap((key) =>
      properties[key].properties ? Object.keys(properties[key].properties).map((field) => `${key}.${field}`) : key,
    );
    expect(paths.filter((path) => !manual.includes(`\`${path}\``))).toEqual([]);
  });
});

describe('install.yaml', () => {
  it('has CRDs that came through Helm unchanged', () => {
    const specs = (crds: any[]) => Object.fromEntries(crds.map((crd) => [crd.metadata.name, crd.spec]));
    expect(specs(ofKind(/^CustomResourceDefinition$/)), STALE).toEqual(specs(policyCrds(policyKindsOf(BEHAVIOURS))));
  });

  it('runs `serve` with no flags, from an image name that nobody can take', () => {
    const [container] = ofKind(/^Deployment$/)[0].spec.template.spec.containers;
    expect(container.args).toEqual(['serve']);
    expect(container.image).toMatch(/^[a-z]+\.invalid\//);
  });

  it('grants nothing by wildcard', () => {
    const words = ofKind(/Role$/).flatMap((role) => role.rules.flatMap(Object.values).flat());
    expect(words).toContain('pods');
    expect(words.filter((word) => word.includes('*'))).toEqual([]);
  });

  it('leaves caBundle to the server and keeps CEL off a mutating CREATE', () => {
    const [mutating, validating] = ofKind(/WebhookConfiguration$/).map(({ webhooks }) => webhooks);
    for (const hook of [...mutating, ...validating]) {
      expect(hook.sideEffects).toBe(hook.name.startsWith('evictions.') ? 'NoneOnDryRun' : 'None');
      expect(Object.keys(hook.clientConfig)).toEqual(['service']);
    }
    for (const hook of mutating) {
      expect(hook.reinvocationPolicy).toBe('IfNeeded');
      expect('matchConditions' in hook).toBe(!hook.rules[0].operations.includes('CREATE'));
    }
  });
});
