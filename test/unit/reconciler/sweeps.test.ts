import { describe, expect, it } from 'vitest';
import { FULL_SWEEP, Sweeps } from '../../../src/reconciler/sweeps.js';

function begin(sweeps: Sweeps, id: string, keys: string[]): void {
  const { add, close } = sweeps.open(id);
  keys.forEach(add);
  close();
}

describe('Sweeps', () => {
  it('ends each sweep once, with its last object', () => {
    const sweeps = new Sweeps();
    begin(sweeps, 'wide', ['a', 'b']);
    begin(sweeps, 'narrow', ['a']);
    expect(sweeps.reached('a', sweeps.tick())).toEqual(['narrow']);
    expect(sweeps.remaining('wide')).toBe(1);
    expect(sweeps.reached('b', sweeps.tick())).toEqual(['wide']);
    expect(sweeps.reached('b', sweeps.tick())).toEqual([]);
  });

  it('does not count a plan that began before the latest change', () => {
    const sweeps = new Sweeps();
    begin(sweeps, 'policy', ['a']);
    const plannedAt = sweeps.tick();
    begin(sweeps, 'policy', ['a']);
    expect(sweeps.reached('a', plannedAt)).toEqual([]);
    expect(sweeps.remaining('policy')).toBe(1);
  });

  it('still owes the objects of an unfinished sweep', () => {
    const sweeps = new Sweeps();
    begin(sweeps, 'policy', ['a']);
    begin(sweeps, 'policy', ['b']);
    expect(sweeps.remaining('policy')).toBe(2);
  });

  it('names the policies that wait for an object', () => {
    const sweeps = new Sweeps();
    begin(sweeps, FULL_SWEEP, ['a']);
    begin(sweeps, 'waiting', ['a']);
    begin(sweeps, 'elsewhere', ['b']);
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
