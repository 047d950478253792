/** Findings as SARIF 2.1.0, within what GitHub's code scanning takes. */
import { createHash } from 'node:crypto';
import type { Log, Result } from 'sarif';
import { identityOf, isIncomplete, type Finding } from '../../analysis/check/finding.js';
import { printable } from '../../terminal/output.js';
import { fails, type Outcome } from './outcome.js';
import { placeFinder, type Place } from './places.js';

/** GitHub opens an alert for a result that is marked as suppressed too, so those in the baseline are left out. */
export function toSarif({ findings }: Outcome, strict: boolean | undefined): Log {
  const placeOf = placeFinder();
  const rules = [...new Set(findings.map(({ reason }) => reason))].sort().map((id) => ({
    id,
    shortDescription: { text: id.replace(/(?<=[a-z])[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`) },
    fullDescription: { text: `chaperone check reports ${id} for a Kubernetes object.` },
    help: { text: 'The message says what to change. "chaperone explain" shows how each policy bears on an object.' },
  }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'chaperone', rules } },
        invocations: [{ executionSuccessful: !findings.some(isIncomplete) }],
        results: findings.map((finding) => resultOf(finding, placeOf(finding.source), strict)),
      },
    ],
  };
}

function resultOf(finding: Finding, place: Place | undefined, strict: boolean | undefined): Result {
  const { object, by, reason, key, at, on, message } = finding;
  // GitHub refuses a result with no file, so an object of a cluster or a pipe gets a path made of its name.
  const uri = place?.uri ?? ['objects', ...object.split('/').filter(Boolean)].map(asSegment).join('/');
  const fingerprint = createHash('sha256').update(`${uri}\n${identityOf(finding)}`);
  return {
    ruleId: reason,
    level: fails(finding, strict) ? 'error' : 'warning',
    message: { text: asText(`${object}: ${message} (${by})`) },
    locations: [
      {
        physicalLocation: { artifactLocation: { uri }, region: { startLine: place?.line ?? 1 } },
        logicalLocations: [{ fullyQualifiedName: object, kind: 'resource' }],
      },
    ],
    // GitHub reads no other fingerprint. Its own is a hash of the line, which changes with any edit nearby.
    partialFingerprints: { primaryLocationLineHash: `${fingerprint.digest('hex').slice(0, 16)}:1` },
    properties: { by, key, at, on },
  };
}

function asSegment(name: string): string {
  // Buffer replaces half of a surrogate pair, at which encodeURIComponent would throw.
  return /^\.+$/.test(name) ? '_' : encodeURIComponent(Buffer.from(name).toString());
}

/** In a SARIF message, `{0}` is a placeholder and `[text](target)` is a link. */
function asText(message: string): string {
  const text = printable(message).replace(/[{}]/g, '$&$&');
  return text.includes('](') ? text.replace(/[\\[\]]/g, '\\$&') : text;
}
