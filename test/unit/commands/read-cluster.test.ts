import { expect, it } from 'vitest';
import { sharingParts } from '../../../src/commands/drain-check/read.js';
import { readCluster } from '../../../src/index.js';
import { Interner } from '../../../src/kube/interner.js';
import { valueAt } from '../../../src/model/json.js';
import { scriptedServer } from '../../support/scripted-server.js';

it('holds one copy of what replicas have in common, their status included', async () => {
  const conditions = [{ type: 'Ready', status: 'True' }];
  const items = ['a', 'b'].map((name) => ({ metadata: { namespace: 'shop', name }, status: { conditions } }));
  const { url } = await scriptedServer(({ path }) => {
    if (path.endsWith('/chaperone') || path.includes('/configmaps/')) return { metadata: { name: 'any' } };
    return { items: path === '/api/v1/pods' ? items : [] };
  });
  const objects = await readCluster({
    getCurrentCluster: () => ({ server: url }),
    applyToHTTPSOptions: async () => {},
  });
  const held = objects.filter(({ kind }) => kind === 'Pod').map((pod) => valueAt(pod, ['status', 'conditions']));
  expect(held).toEqual([conditions, conditions]);
  expect(held[0]).toBe(held[1]);
});

it.each(['spec', 'status'])("leaves a custom kind's %s alone if it is text", (field) => {
  const object = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'a' }, [field]: 'Ready' };
  expect(sharingParts(object, new Interner())).toHaveProperty(field, 'Ready');
});
