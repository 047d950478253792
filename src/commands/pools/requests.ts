/** What the user wants of each pool, from arguments or from files. */
import { readDocuments } from '../../files/documents.js';
import { refuseFaults } from '../../files/faults.js';
import { decodeLabels, wrongType } from '../../files/metadata.js';
import { sizeFaults } from '../../files/size.js';
import { InputError } from '../../model/errors.js';
import { formatFault, type Fault } from '../../model/faults.js';
import { isMap, type JsonMap } from '../../model/json.js';
import { labelKeyFault, labelValueFault, quote } from '../../model/syntax.js';

export interface PoolRequest {
  readonly pool: string;
  /** The labels that the pool should have, given those it has. With none, its set is deleted. */
  readonly labels: (current: JsonMap) => JsonMap;
  /** Whether `labels` replaces all of the pool's labels, whatever it has now. */
  readonly replaces: boolean;
  /** The keys that the user has asked by name to remove, which the set may not have. */
  readonly removes?: readonly string[];
  /** What is wrong with this pool's part of a file. */
  readonly faults?: readonly string[];
}

/** A pool's name is the value of a node's label. */
function poolFault(pool: string): string | undefined {
  const fault = pool === '' ? 'it is empty' : labelValueFault(pool);
  return fault && `${quote(pool)} cannot be the name of a pool: ${fault}`;
}

export function checkPoolNames(pools: readonly string[]): void {
  refuseFaults(pools.flatMap((pool) => poolFault(pool) ?? []));
}

/** `key=value` and `key-`, as `kubectl label` takes them. */
export function requestFromArguments(pool: string, words: readonly string[]): PoolRequest {
  checkPoolNames([pool]);
  const changes = new Map<string, string | undefined>();
  const faults = words.flatMap((word) => {
    const [, key, value] = /^([^=]*)(?:=(.*)|-)$/s.exec(word) ?? [];
    if (key === undefined) return `${quote(word)}: write KEY=VALUE to set a label, or KEY- to remove it`;
    const fault = changes.has(key) ? 'the key is given twice' : (labelKeyFault(key) ?? labelValueFault(value ?? ''));
    changes.set(key, value);
    return fault === undefined ? [] : `${quote(word)}: ${fault}`;
  });
  refuseFaults(faults);
  const labels: PoolRequest['labels'] = (current) =>
    Object.fromEntries(
      [...new Map([...Object.entries(current), ...changes])].filter(([, value]) => value !== undefined),
    );
  const removes = [...changes.keys()].filter((key) => changes.get(key) === undefined);
  return { pool, labels, replaces: false, removes };
}

/**
 * Returns one request for each pool in the files. A label that has lost its indentation makes its pool look empty,
 * which would delete the pool's labels. So a file of the wrong shape is refused as a whole.
 */
export async function requestsFromFiles(paths: readonly string[]): Promise<PoolRequest[]> {
  if (paths.length === 0) throw new InputError('give the file of pools with -f, or -f - for standard input');
  const requests: PoolRequest[] = [];
  const seenAt = new Map<string, string>();
  const refusals: string[] = [];
  const documents = await readDocuments(paths, { exactKeys: true });
  if (documents.length === 0) refusals.push(`${paths.join(', ')}: there is no map of pools to labels`);

  for (const { value, source, locate } of documents) {
    refuseFaults(sizeFaults(isMap(value) ? value : {}).map((fault) => `${source}: ${formatFault(fault)}`));
    if (!isMap(value) || typeof value.apiVersion === 'string') {
      refusals.push(`${source}: must be a map of pools to labels, such as "gpu: {team: ml}"`);
      continue;
    }
    for (const [pool, entry] of Object.entries(value)) {
      const place = locate([pool]);
      const earlier = seenAt.get(pool);
      seenAt.set(pool, place);
      if (earlier !== undefined) refusals.push(`${place}: pool ${quote(pool)} is also at ${earlier}`);
      if (entry !== null && !isMap(entry)) refusals.push(`${place}: pool ${quote(pool)} ${wrongType(entry, 'a map')}`);

      const nameFault = poolFault(pool);
      const faults: Fault[] = nameFault === undefined ? [] : [{ path: [pool], message: nameFault }];
      const labels = decodeLabels(entry ?? {}, [pool], faults);
      requests.push({
        pool,
        labels: () => labels,
        replaces: true,
        faults: faults.map((fault) => `${locate(fault.path)}: ${formatFault(fault)}`),
      });
    }
  }
  refuseFaults(refusals);
  return requests;
}
