/** AdmissionReview v1, as it arrives and as it is answered. */
import type { Operation } from 'fast-json-patch';
import type { WriteRequest } from '../engine/contract/subject.js';
import { isMap, valueAt, type JsonMap } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import { isStringMap } from '../model/selector.js';
import type { Requester } from '../views/live-reader.js';
import { BadRequest } from './body.js';

const REVIEW_VERSION = 'admission.k8s.io/v1';

export interface AdmissionRequest extends JsonMap {
  readonly uid: string;
}

export interface Write {
  readonly object: KubeObject;
  readonly request: WriteRequest & Requester;
  readonly subresource: string;
  readonly dryRun: boolean;
  /** How long its live reads may take. */
  readonly deadlineMs: number;
}

/** A webhook's answer, before it is encoded as an AdmissionReview. An empty one allows the write unchanged. */
export interface AdmissionResponse {
  readonly refusal?: {
    readonly code: number;
    readonly reason: string;
    readonly message: string;
    readonly details?: JsonMap;
  };
  readonly patch?: readonly Operation[];
  readonly warnings?: readonly string[];
  /** For the metrics. */
  readonly edits?: number;
  readonly failed?: boolean;
}

export function requestIn(body: unknown): AdmissionRequest {
  if (!isMap(body) || body.kind !== 'AdmissionReview') throw new BadRequest(400, 'the body is not an AdmissionReview');
  if (body.apiVersion !== REVIEW_VERSION)
    throw new BadRequest(400, `the AdmissionReview's apiVersion must be ${REVIEW_VERSION}`);
  if (!isMap(body.request)) throw new BadRequest(400, 'the AdmissionReview has no request');
  if (typeof body.request.uid !== 'string' || body.request.uid === '')
    throw new BadRequest(400, 'the AdmissionReview has no request.uid');
  return body.request as AdmissionRequest;
}

/**
 * Returns the write that a request asks for, or undefined unless it is a CREATE or an UPDATE. Throws on an object that
 * no API server would send.
 */
export function writeIn(request: AdmissionRequest, deadlineMs: number): Write | undefined {
  const { operation, userInfo, subResource } = request;
  if (operation !== 'CREATE' && operation !== 'UPDATE') return undefined;
  const { username, groups, uid, extra } = isMap(userInfo) ? userInfo : ({} as JsonMap);
  return {
    object: objectIn(request, 'object'),
    subresource: textIn(subResource) ?? '',
    dryRun: request.dryRun === true,
    deadlineMs,
    request: {
      username: textIn(username) ?? '',
      groups: Array.isArray(groups) ? groups.filter((group) => typeof group === 'string') : [],
      uid: textIn(uid),
      extra,
      fieldManager: textIn(valueAt(request.options, ['fieldManager'])),
      oldObject: operation === 'UPDATE' ? objectIn(request, 'oldObject') : undefined,
    },
  };
}

function textIn(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function objectIn(request: AdmissionRequest, field: 'object' | 'oldObject'): KubeObject {
  const object = request[field];
  if (!isMap(object) || !isMap(object.metadata) || !textIn(object.apiVersion) || !textIn(object.kind)) {
    throw new Error(`request.${field} needs an apiVersion, a kind and metadata`);
  }
  const malformed = malformedField(object.metadata);
  if (malformed !== undefined) throw new Error(`request.${field}.metadata.${malformed} is malformed`);
  const namespace = object.kind === 'Namespace' ? undefined : textIn(request.namespace);
  const needsNamespace = namespace !== undefined && !object.metadata.namespace;
  return (needsNamespace ? { ...object, metadata: { ...object.metadata, namespace } } : object) as KubeObject;
}

function malformedField(metadata: JsonMap): string | undefined {
  const { name, namespace, labels, annotations, ownerReferences, managedFields } = metadata;
  if (typeof (name ?? '') !== 'string') return 'name';
  if (typeof (namespace ?? '') !== 'string') return 'namespace';
  if (!isStringMap(labels ?? {})) return 'labels';
  if (!isStringMap(annotations ?? {})) return 'annotations';
  if (!isListOf(ownerReferences, isReference)) return 'ownerReferences';
  return isListOf(managedFields, isMap) ? undefined : 'managedFields';
}

function isListOf(value: unknown, isItem: (item: unknown) => boolean): boolean {
  return value === undefined || value === null || (Array.isArray(value) && value.every(isItem));
}

function isReference(value: unknown): boolean {
  return (
    isMap(value) && [value.apiVersion, value.kind, value.name, value.uid].every((field) => typeof field === 'string')
  );
}

/** The API server cuts all warnings short once together they pass 4 KiB. */
const MAX_WARNINGS = 10;

/** The JSON text of the AdmissionReview that answers a request. */
export function responseTo(uid: string, { refusal, patch = [], warnings = [] }: AdmissionResponse): string {
  const fields = JSON.stringify({
    uid,
    allowed: refusal === undefined,
    status: refusal,
    warnings: warnings.length > 0 ? [...new Set(warnings)].slice(0, MAX_WARNINGS).map(asWarning) : undefined,
  }).slice(1, -1);
  // The patch is most of the answer. Base64 needs no escaping, so it is spared a second pass through `stringify`.
  const encoded = patch.length > 0 && Buffer.from(JSON.stringify(patch)).toString('base64');
  const patchFields = encoded ? `,"patchType":"JSONPatch","patch":"${encoded}"` : '';
  return `{"apiVersion":"${REVIEW_VERSION}","kind":"AdmissionReview","response":{${fields}${patchFields}}}`;
}

/** A warning travels in a header, and is dropped if it holds a control character. */
function asWarning(text: string): string {
  return `chaperone: ${text.replace(/\p{Cc}/gu, ' ')}`;
}
