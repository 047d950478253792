/** Files under the size limit that would be costly to read, each with the refusal that it must get. */
import { configMap, policy, type Json } from '../../dev/control-plane/index.js';

export interface Input {
  readonly id: string;
  readonly label: string;
  readonly text: () => string;
  /** What the message must say after the file's name. */
  readonly refusal: RegExp;
}

const MANY = 20_000_000;
const YAML_HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: large\ndata:\n  key: ';
const TOO_MANY_ESCAPES = /:1: more than 5000000 escapes in one YAML file/;
const MATCH = { kinds: ['ConfigMap'] };

const repeated = (item: string, count: number): string => `[${`${item},`.repeat(count - 1)}${item}]`;
const entries = (count: number, key: (index: number) => string): string =>
  `{${Array.from({ length: count }, (_, index) => `"${key(index)}":"-"`).join(',')}}`;
/** The JSON of `value`, with `part` in place of the string "?". */
const around = (value: Json, part: string): string => JSON.stringify(value).replace('"?"', () => part);
const withData = (part: string): string => around({ ...configMap('shop', 'large'), data: '?' }, part);
const listOf = (items: string, kind = 'List'): string => around({ apiVersion: 'v1', kind, items: '?' }, items);

export function policyWith(spec: object): Json {
  return policy('ClusterMetadataPolicy', 'large', { match: MATCH, ...spec });
}

export function badLabels(count = 70_000): Json {
  return policyWith({ labels: JSON.parse(entries(count, (index) => `-${index}`)) });
}

export const JSON_VALUES: Input = {
  id: 'json-values',
  label: '20 million values in JSON',
  text: () => withData(repeated('{}', MANY)),
  refusal: /:1: more than 5000000 values in one JSON file/,
};

export const BAD_LABELS: Input = {
  id: 'bad-labels',
  label: 'a policy with 70,000 bad labels',
  text: () => JSON.stringify(badLabels()),
  refusal: /:1: spec: has 70000 label and annotation keys, and a policy may have at most 500/,
};

export const YAML_ESCAPES: Input = {
  id: 'yaml-escapes',
  label: '20 million escapes in YAML',
  text: () => `${YAML_HEAD}"${'a\\n'.repeat(MANY)}"`,
  refusal: TOO_MANY_ESCAPES,
};

export const INPUTS: readonly Input[] = [
  JSON_VALUES,
  YAML_ESCAPES,
  BAD_LABELS,
  {
    id: 'json-escapes',
    label: '20 million escapes in JSON',
    text: () => withData(`{"key":"${'a\\n'.repeat(MANY)}"}`),
    refusal: /:1: data: is too large; one object may have at most 8 MiB of text/,
  },
  {
    id: 'json-keys',
    label: '4 million keys in JSON',
    text: () => withData(entries(4_000_000, (index) => `k${index.toString(36)}`)),
    refusal: /:1: a map or list has more than 1000000 entries/,
  },
  {
    id: 'json-documents',
    label: '20 million JSON documents',
    text: () => '{}'.repeat(MANY),
    refusal: /:1: more than 100000 documents in one file/,
  },
  {
    id: 'bad-items',
    label: 'a list of 900,000 bad objects',
    text: () => listOf(repeated('{}', 900_000)),
    refusal: /:1: items\[0\]\.kind: is required[^]*and at least 80\d more/,
  },
  {
    id: 'objects',
    label: 'a list of 900,000 small objects',
    text: () => listOf(repeated('{"metadata":{"name":"a"}}', 900_000), 'SecretList'),
    refusal: /: more than 250000 objects in one file/,
  },
  {
    id: 'bad-owners',
    label: 'an object with 400,000 bad owners',
    text: () =>
      around(
        { ...configMap('shop', 'large'), metadata: { name: 'large', ownerReferences: '?' } },
        repeated('{}', 400_000),
      ),
    refusal: /:1: metadata\.ownerReferences\[0\]\.apiVersion: is required[^]*and at least 800 more/,
  },
  {
    id: 'yaml-values',
    label: '20 million values in a YAML document',
    text: () => YAML_HEAD + repeated('a', MANY),
    refusal: /:6: more than 1000000 keys and values in one document/,
  },
  {
    id: 'yaml-documents',
    label: '20 million values in 200 YAML documents',
    text: () => `---\n${YAML_HEAD}${repeated('a', MANY / 200)}\n`.repeat(200),
    refusal: /:\d+: more than 7000000 keys and values in one YAML file/,
  },
  {
    id: 'yaml-lines',
    label: '12 million lines in a YAML string',
    text: () => `${YAML_HEAD}|\n${'   a\n'.repeat(12_000_000)}`,
    refusal: /: more than 5000000 lines in one file/,
  },
  {
    id: 'yaml-quotes',
    label: '20 million doubled quotes in YAML',
    text: () => `${YAML_HEAD}'${"a''".repeat(MANY)}'`,
    refusal: TOO_MANY_ESCAPES,
  },
  {
    id: 'bad-kinds',
    label: 'a policy with 400,000 bad kinds',
    text: () => around(policyWith({ match: { kinds: '?' } }), repeated('1', 400_000)),
    refusal: /:1: spec: has 400000 kinds, and a policy may have at most 500/,
  },
];

/** As `kubectl get pods -A -o json` would print it with no white space, which has the most values for its size. */
export function honestList(pod: Json, bytes: number): { text: string; count: number } {
  const count = Math.floor(bytes / (JSON.stringify(pod).length + 20));
  const items = Array.from({ length: count }, (_, index) => ({
    ...pod,
    metadata: { ...pod.metadata, name: `web-${index}` },
  }));
  return { text: listOf(JSON.stringify(items)), count };
}
