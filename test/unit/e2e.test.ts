import type { V1Pod } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { EvictionLog } from '../../dev/e2e/evictions.js';
import { parseOptions } from '../../dev/e2e/options.js';
import { Tally } from '../../dev/e2e/tally.js';
import { problemsOf, surgeSentence, type Measurement, type Row } from '../../dev/e2e/verdict.js';
import { WORKLOADS } from '../../dev/e2e/workloads.js';

describe("the end-to-end suite's options", () => {
  const env = { KUBECONFIG: 'staging' };
  const parse = (args: string, hasTerminal = true) => parseOptions(args.split(' '), env, hasTerminal);

  it('need --yes where there is no terminal', () => {
    expect(() => parse('--image a:1', false)).toThrow('Pass --yes');
    expect(parse('--image a:1 --yes', false).yes).toBe(true);
    expect(parse('--image a:1').yes).toBe(false);
  });

  it('never fall back on the default kubeconfig', () => {
    expect(() => parseOptions(['--image=a:1', '--yes'], {}, true)).toThrow('KUBECONFIG');
  });

  it.each([
    ['host:5000/team/app:1.2', { repository: 'host:5000/team/app', tag: '1.2', digest: '' }],
    ['app@sha256:ab12', { repository: 'app', tag: '', digest: 'sha256:ab12' }],
  ])('split the image %s', (name, parts) => {
    expect(parse(`--image ${name}`).image).toMatchObject(parts);
  });

  it.each([
    ['--yes', '--image is required'],
    ['--image host:5000/app', 'REPOSITORY:TAG'],
    ['--image a:1 --selector pool!=a', 'only KEY=VALUE'],
    ['--image a:1 --selector=', 'only KEY=VALUE'],
    ['--image a:1 --manual --drain-command true', 'not both'],
    ['--image a:1 --drain-timeout soon', 'number of minutes'],
    ['--image a:1 --previous-chart .', 'needs --previous-image'],
    ['--image a:1 --values no-such-file', 'does not exist'],
  ])('refuse %s', (args, message) => {
    expect(() => parse(args)).toThrow(message);
  });
});

describe("the end-to-end suite's counts", () => {
  it('add up senders, and leave out only what was skipped', () => {
    const reading = (sender: string, sent: number, failed: number) => ({
      sender,
      node: 'n1',
      counts: { web: { sent, failed } },
    });
    const tally = new Tally();
    tally.skip(reading('a', 10, 5));
    tally.add(reading('a', 30, 6));
    tally.add(reading('a', 30, 6));
    tally.add(reading('b', 7, 2));
    expect(tally.of('web')).toEqual({ sent: 27, failed: 3 });
  });

  it('tell an eviction that waited for the replacement from one that did not', () => {
    const pod = (uid: string, ready: string, deletionTimestamp?: Date): V1Pod => ({
      metadata: { uid, labels: { app: 'web' }, deletionTimestamp },
      status: { conditions: [{ type: 'Ready', status: ready }] },
    });
    const log = new EvictionLog();
    log.observeAll([pod('first', 'True'), pod('second', 'True')]);
    log.observe(pod('first', 'True', new Date()));
    log.observe(pod('first', 'False', new Date()), true);
    expect(log.of('web')).toEqual({ evicted: 1, outages: 0 });
    log.observeAll([pod('third', 'False')]);
    expect(log.of('web')).toEqual({ evicted: 2, outages: 1 });
  });
});

describe("the end-to-end suite's verdict", () => {
  const measured = (name = '', change: Partial<Row> = {}): Measurement => ({
    rows: WORKLOADS.map((workload) => ({
      workload,
      sent: 3000,
      failed: workload.protection === 'none' ? 200 : 0,
      evicted: 3,
      outages: 0,
      ...(workload.name === name && change),
    })),
    requestsDue: 3000,
    replicasNotMoved: 0,
  });

  it('passes when only a control lost requests', () => {
    expect(problemsOf(measured())).toEqual([]);
    expect(surgeSentence(measured())).toContain('drainer respected');
  });

  it.each([
    ['stateful', { failed: 1 }, 'stateful lost 1 requests'],
    ['three', { sent: 900 }, 'three got only 900 of 3000 requests'],
    ['one', { evicted: 0 }, 'one had 0 of its 1 pods evicted'],
    ['one', { outages: 1 }, 'one was left with no Ready pod'],
    ['control-one', { failed: 0 }, 'control-one lost no request, so the load proves nothing'],
  ])('fails for %s with %o', (name, change, problem) => {
    expect(problemsOf(measured(name, change))).toEqual([problem]);
  });

  it("fails if one of Chaperone's own pods stayed", () => {
    expect(problemsOf({ ...measured(), replicasNotMoved: 1 })).toHaveLength(1);
  });

  it('gives no credit to a drainer that gave up', () => {
    const measurement = { ...measured(), drainFailure: 'it gave up' };
    expect(problemsOf(measurement)).toEqual(['it gave up']);
    expect(surgeSentence(measurement)).not.toContain('respected');
  });

  it('gives no credit to a drainer that left pods behind and reported no failure', () => {
    expect(surgeSentence(measured('three', { evicted: 1 }))).toContain('did not end');
    expect(surgeSentence({ ...measured(), replicasNotMoved: 1 })).toContain('did not end');
  });

  it('says when the drainer did not wait for the replacement', () => {
    expect(surgeSentence(measured('one', { outages: 1 }))).toContain('did not respect');
  });
});
