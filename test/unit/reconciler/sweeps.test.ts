import { describe, expect, it } from 'vitest';
import { FULL_SWEEP, Sweeps } from '../../../src/reconciler/sweeps.js';

describe('Sweeps', () => {
  it('ends each sweep once, with its last object', () => {
    const sweeps = new Sweeps();
    sweeps.begin('wide', ['a', 'b']);
    sweeps.begin('narrow', ['a']);
    expect(sweeps.reached('a', sweeps.tick())).toEqual(['narrow']);
    expect(sweeps.remaining('wide')).toBe(1);
    expect(sweeps.reached('b', sweeps.tick())).toEqual(['wide']);
    expect(sweeps.reached('b', sweeps.tick())).toEqual([]);
  });

  it('does not count a plan that began before the latest change', () => {
    const sweeps = new Sweeps();
    sweeps.begin('policy', ['a']);
    const plannedAt = sweeps.tick();
    sweeps.begin('policy', ['a']);
    expect(sweeps.reached('a', plannedAt)).toEqual([]);
    expect(sweeps.remaining('policy')).toBe(1);
  });

  it('still owes the objects of an unfinished sweep', () => {
    const sweeps = new Sweeps();
    sweeps.begin('policy', ['a']);
    sweeps.begin('policy', ['b']);
    expect(sweeps.remaining('policy')).toBe(2);
  });

  it('names the policies that wait for an object', () => {
    const sweeps = new Sweeps();
    sweeps.begin(FULL_SWEEP, ['a']);
    sweeps.begin('waiting', ['a']);
    sweeps.begin('elsewhere', ['b']);
    expect(sweeps.holding('a')).toEqual(['waiting']);
  });
});

it('does not end a sweep whose objects are still being added', () => {
  const sweeps = new Sweeps();
  const { add, close } = sweeps.open('policy');
  add('a');
  expect(sweeps.reached('a', sweeps.tick())).toEqual([]);
  add('b');
  close();
  expect(sweeps.reached('b', sweeps.tick())).toEqual(['policy']);
});
