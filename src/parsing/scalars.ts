/**
 * Unquoted scalars as kubectl's parser (go-yaml 2) reads them. That is neither YAML 1.1 nor 1.2: `y` is true and `0755`
 * is octal, but so is `0o755`, and `1:30` and dates are strings.
 */
import { FAILSAFE_SCHEMA, Type } from 'js-yaml';

const NULL = /^(?:~|null|Null|NULL|)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(?:n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const NOT_FINITE = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;
const NUMBER = /^([-+]?)(0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:e[-+]?[0-9]+)?)$/i;

/** Far more digits than a number can hold. Taking millions of underscores out of a longer text would be costly. */
const MAX_NUMBER_LENGTH = 10_000;

/** JSON can hold neither infinity nor NaN, so both come out as NaN, for the caller to refuse. */
function numberOf(text: string): number | undefined {
  if (text.length > MAX_NUMBER_LENGTH || !/^(?:[-+0-9]|\.[^_])/.test(text)) return undefined;
  if (NOT_FINITE.test(text)) return NaN;
  const [, sign, digits = 'none'] = NUMBER.exec(text.replaceAll('_', '')) ?? [];
  const magnitude = Number(digits.replace(/^0(?=[0-7]+$)/, '0o'));
  if (!Number.isFinite(magnitude)) return undefined;
  return sign === '-' ? -magnitude : magnitude;
}

export const MERGE_TAG = 'tag:yaml.org,2002:merge';

function scalar(tag: string, matches: (text: string) => boolean, construct: (text: string) => unknown): Type {
  return new Type(tag, { kind: 'scalar', resolve: (text: string | null) => matches(text ?? ''), construct });
}

const isNumber = (text: string): boolean => numberOf(text) !== undefined;

const TYPES = [
  scalar(
    'tag:yaml.org,2002:null',
    (text) => NULL.test(text),
    () => null,
  ),
  scalar(
    'tag:yaml.org,2002:bool',
    (text) => TRUE.test(text) || FALSE.test(text),
    (text) => TRUE.test(text),
  ),
  scalar('tag:yaml.org,2002:int', isNumber, numberOf),
  scalar('tag:yaml.org,2002:float', isNumber, numberOf),
  scalar(MERGE_TAG, (text) => text === '<<', String),
];

/** kubectl decodes `!!binary`, which Python's tools write, and ignores a tag that it does not know, such as `!Ref`. */
const TAGS = [
  new Type('tag:yaml.org,2002:binary', {
    kind: 'scalar',
    construct: (text: string | null) => Buffer.from(text ?? '', 'base64').toString(),
  }),
  ...(['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
];

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({ implicit: TYPES, explicit: TAGS });

/** Whether kubectl would take this string for something else, were it written without quotes. */
export function needsQuotes(text: string): boolean {
  return TYPES.some((type) => type.resolve(text));
}
