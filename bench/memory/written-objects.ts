/** The objects of a synthetic cluster that can be read by name and written. */
import { randomUUID } from 'node:crypto';
import { isMap } from '../../src/model/json.js';
import type { KubeObject } from '../../src/model/objects.js';
import type { Listings } from './cluster.js';

function merged(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch ?? undefined;
  const base = isMap(target) ? target : {};
  return {
    ...base,
    ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, merged(base[key], value)])),
  };
}

export class WrittenObjects {
  private readonly objects = new Map<string, KubeObject>();
  private version = 1;

  /** Names are unique across the namespaces. */
  add(listings: Listings): void {
    for (const [kind, listing] of listings) {
      for (const item of listing) {
        const object = JSON.parse(item()) as KubeObject;
        this.objects.set(`${kind}/${object.metadata.name}`, object);
      }
    }
  }

  get(kind: string, name: string): KubeObject | undefined {
    return this.objects.get(`${kind}/${name}`);
  }

  /** Creates the object, or applies a merge patch to it. */
  write(kind: string, name: string, body: unknown): KubeObject {
    const stored = this.get(kind, name) ?? { metadata: { uid: randomUUID() } };
    const object = merged(merged(stored, body), {
      metadata: { resourceVersion: String(++this.version) },
    }) as KubeObject;
    this.objects.set(`${kind}/${name}`, object);
    return object;
  }
}
