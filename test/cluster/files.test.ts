import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readManifests } from '../../src/files/manifests.js';
import { InputError } from '../../src/model/errors.js';
import { describeCluster, outputOf } from '../support/cluster.js';
import { FILE_CASES } from '../support/file-cases.js';
import { folderWith } from '../support/temporary-folder.js';

const COMMANDS = { parser: ['annotate', '--local', 'unused-'], server: ['create', '--dry-run=server'] };

/** The API server adds fields of its own, and `annotate` an empty map, so only what the file sets is compared. */
function comparable({ metadata: { name, labels, annotations = {} }, spec }: any) {
  return { name, labels, annotations, spec };
}

describeCluster('reading files beside kubectl', { chaperone: false }, ({ kubectl }) => {
  it.each(FILE_CASES)('agrees on $name', async ({ content, judge, refusal }) => {
    const file = join(folderWith({}), 'case.yaml');
    writeFileSync(file, content);
    const theirs = await kubectl([...COMMANDS[judge], '-f', file, '-o', 'json']);
    const ours = readManifests([file]);

    if (refusal) {
      await expect(ours).rejects.toThrow(InputError);
      await expect(ours).rejects.toThrow(file + refusal.chaperone);
      expect(theirs.stderr).toContain(refusal.kubectl);
    } else {
      const objects = (await ours).map(({ object }) => comparable(object));
      // kubectl prints one indented object after another.
      const printed = outputOf(theirs).split(/^(?=\{)/m);
      expect(objects).toEqual(printed.map((json) => comparable(JSON.parse(json))));
    }
  });
});
