/** One finding can occur several times: in several overlays, or in several claim templates of one StatefulSet. */
import { sameJson } from '../../model/json.js';
import { keyOfObject } from '../../model/keys.js';
import { addTo, memoized } from '../../model/multimap.js';
import type { Input, World } from '../simulate/world.js';
import { identityOf, type Finding } from './finding.js';
import { reportedKey } from './judged.js';

/** Counts the findings of each identity over the worlds in which overlays are judged. */
export class Tally {
  private readonly messages = new Map<string, Map<Input, Set<string>>>();

  /** A manifest can be judged in several worlds. Only the first world that gives a finding counts towards it. */
  add(findings: readonly Finding[], { inputs }: World): void {
    const fresh = new Set<Set<string>>();
    for (const finding of findings) {
      const input = inputs.get(finding.object);
      if (input === undefined) continue;
      const id = identityOf({ ...finding, object: reportedKey(input) });
      const byInput = memoized(this.messages, id, () => new Map<Input, Set<string>>());
      const messages = byInput.get(input) ?? new Set();
      if (!byInput.has(input)) fresh.add(messages);
      if (fresh.has(messages)) byInput.set(input, messages.add(finding.message));
    }
  }

  /** Identical manifests are judged once but each is counted, so the count stays the same if they later diverge. */
  counts(manifests: readonly Input[]): Map<string, number> {
    const versions = new Map<string, Input[]>();
    for (const input of manifests) addTo(versions, keyOfObject(input.created), input);
    const countOf = (byInput: ReadonlyMap<Input, ReadonlySet<string>>): number => {
      const counts = new Map([...byInput].map(([input, { size }]) => [input, size]));
      for (const [input, { size }] of byInput)
        for (const other of versions.get(keyOfObject(input.created)) ?? [])
          if (!counts.has(other) && sameJson(other.object, input.object)) counts.set(other, size);
      return [...counts.values()].reduce((sum, count) => sum + count, 0);
    };
    return new Map([...this.messages].map(([id, byInput]) => [id, countOf(byInput)]));
  }
}
