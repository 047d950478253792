import { parseAllDocuments } from 'yaml';
import { bodyOf, type Json } from './connection.js';
import type { DeleteOptions, ListOptions, PatchOptions, RequestOptions, Requests, Target } from './requests.js';

/**
 * Plain objects in, plain objects out; a refusal throws an `ApiError`.
 * For the status and warnings, make the same call on `api.raw`.
 */
export class Api {
  constructor(readonly raw: Requests) {}

  /** The same API as another user, by impersonation. A kubelet is `as('system:node:x', ['system:nodes'])`. */
  as(user: string, groups: readonly string[] = []): Api {
    return new Api(this.raw.with({ 'impersonate-user': user, 'impersonate-group': [...groups] }));
  }

  async create(object: Target, options?: RequestOptions): Promise<Json> {
    return bodyOf(await this.raw.create(object, options));
  }

  async get(target: Target, options?: RequestOptions): Promise<Json> {
    return bodyOf(await this.raw.get(target, options));
  }

  /** Like `get`, but undefined if there is no such object. */
  async find(target: Target): Promise<Json | undefined> {
    const response = await this.raw.get(target);
    return response.status === 404 ? undefined : bodyOf(response);
  }

  async list(kind: string, options?: ListOptions): Promise<Json[]> {
    const list = bodyOf(await this.raw.list(kind, options));
    // Kubernetes 1.30 leaves `items` out of an empty list of admission policies.
    const { items = [] } = list;
    // Items of built-in kinds come without these, and could not be used as targets.
    return items.map((item: Json) => ({ apiVersion: list.apiVersion, kind: kind.split('.')[0], ...item }));
  }

  async patch(target: Target, patch: unknown, options?: PatchOptions): Promise<Json> {
    return bodyOf(await this.raw.patch(target, patch, options));
  }

  async replace(object: Target, options?: RequestOptions): Promise<Json> {
    return bodyOf(await this.raw.replace(object, options));
  }

  async delete(target: Target, options?: DeleteOptions): Promise<Json> {
    return bodyOf(await this.raw.delete(target, options));
  }

  /** Server-side applies each document of a YAML text, or each object, in order. */
  async apply(manifest: string | Target | readonly Target[], options?: PatchOptions): Promise<Json[]> {
    const applied = [];
    for (const object of typeof manifest === 'string' ? parseObjects(manifest) : [manifest].flat()) {
      applied.push(await this.patch(object, object, { ...options, type: 'apply' }));
    }
    return applied;
  }
}

export function parseObjects(yaml: string): Json[] {
  return parseAllDocuments(yaml)
    .map((document) => {
      if (document.errors[0]) throw document.errors[0];
      return document.toJS();
    })
    .filter((object) => object !== null);
}
