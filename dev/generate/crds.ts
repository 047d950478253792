import { z } from 'zod';
import { isMap, type JsonMap } from '../../src/model/json.js';
import { resourceName } from '../../src/model/kinds.js';
import type { PolicyKind } from '../../src/engine/schema/policy-kind.js';
import { policyStatus } from '../../src/engine/schema/status.js';

const PRINTER_COLUMNS = [
  { name: 'Mode', type: 'string', jsonPath: '.spec.mode' },
  { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: 'Matched', type: 'integer', jsonPath: '.status.matched' },
  { name: 'Pending', type: 'integer', jsonPath: '.status.pending' },
  { name: 'Conflicts', type: 'integer', jsonPath: '.status.conflicts' },
  { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
  { name: 'Priority', type: 'integer', jsonPath: '.spec.priority', priority: 1 },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
];

export function policyCrds(kinds: readonly PolicyKind[]): object[] {
  return kinds.map(crdOf);
}

function crdOf(kind: PolicyKind): object {
  const openAPIV3Schema = {
    description: kind.description,
    type: 'object',
    required: ['spec'],
    properties: {
      apiVersion: { type: 'string', description: 'The version of the schema that this object follows.' },
      kind: { type: 'string', description: 'The kind of this object.' },
      metadata: { type: 'object' },
      spec: { description: 'What the policy asks for.', ...structural(z.toJSONSchema(kind.spec, { io: 'input' })) },
      status: structural(z.toJSONSchema(policyStatus, { io: 'input' })),
    },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: resourceName(kind) },
    spec: {
      group: kind.group,
      scope: kind.namespaced ? 'Namespaced' : 'Cluster',
      names: {
        kind: kind.kind,
        listKind: `${kind.kind}List`,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        shortNames: [kind.shortName],
        categories: ['chaperone'],
      },
      versions: [
        {
          name: kind.version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: structuredClone(PRINTER_COLUMNS),
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}

const KEPT_KEYWORDS = ['description', 'type', 'format', 'enum', 'default', 'required'];

/** Narrows JSON Schema to the structural subset that a CRD may hold. */
function structural(schema: unknown): JsonMap {
  if (!isMap(schema)) return {};
  const { properties, items, additionalProperties, anyOf, type } = schema;
  const result = Object.fromEntries(KEPT_KEYWORDS.filter((key) => key in schema).map((key) => [key, schema[key]]));
  if (anyOf !== undefined || Array.isArray(type)) {
    delete result.type;
    result['x-kubernetes-int-or-string'] = true;
  }
  if (items !== undefined) result.items = structural(items);
  if (isMap(additionalProperties)) result.additionalProperties = structural(additionalProperties);
  // A pruned misspelling of `selector` would match everything, so unknown fields are kept for the webhook to refuse.
  if (additionalProperties === false) result['x-kubernetes-preserve-unknown-fields'] = true;
  if (isMap(properties)) {
    result.properties = Object.fromEntries(Object.entries(properties).map(([key, item]) => [key, structural(item)]));
  }
  return result;
}
