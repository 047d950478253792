import { Fifo } from '../kube/fifo.js';

/** Five seconds of Events. More of one flood tell a reader nothing new. */
const MAX_PER_NAMESPACE = 100;
/** Past this, each namespace has one place, so a flood in many namespaces still shuts out no other. */
const MAX_TOTAL = 1000;

/** The Events that wait to be sent. Namespaces take turns, and each one's Events keep their order. */
export class EventBacklog<T> {
  private readonly byNamespace = new Map<string, T[]>();
  private readonly turns = new Fifo<string>();
  private total = 0;

  has(namespace: string): boolean {
    return this.byNamespace.has(namespace);
  }

  /** `reserve` is the number of places that the caller may use beyond the namespace's share. */
  hasRoom(namespace: string, reserve = 0): boolean {
    const share = this.total < MAX_TOTAL ? MAX_PER_NAMESPACE : 1;
    return (this.byNamespace.get(namespace)?.length ?? 0) < share + reserve;
  }

  add(namespace: string, event: T, place: 'first' | 'last' = 'last'): void {
    const events = this.byNamespace.get(namespace) ?? [];
    if (place === 'first') events.unshift(event);
    else events.push(event);
    this.byNamespace.set(namespace, events);
    this.turns.push(namespace);
    this.total++;
  }

  shift(): T | undefined {
    const namespace = this.turns.shift();
    if (namespace === undefined) return undefined;
    const events = this.byNamespace.get(namespace) ?? [];
    if (events.length > 1) this.turns.push(namespace);
    else this.byNamespace.delete(namespace);
    this.total--;
    return events.shift();
  }
}
