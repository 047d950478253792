import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '../../src/model/errors.js';
import { findBinaries } from '../control-plane/binaries.js';
import { chartFiles } from './chart-files.js';
import { installYaml } from './install-yaml.js';
import { referencePages } from './reference.js';
import { CHART_DIR, MANIFESTS_DIR } from './render-chart.js';

async function generate(helm: string): Promise<void> {
  const files = chartFiles();
  const filesDir = join(CHART_DIR, 'files');
  rmSync(filesDir, { recursive: true, force: true });
  for (const [name, text] of files) {
    const path = join(filesDir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  writeFileSync(join(MANIFESTS_DIR, 'install.yaml'), installYaml(helm));
  for (const [path, text] of await referencePages()) writeFileSync(path, text);
  console.log('Wrote manifests/chart/files, manifests/install.yaml and the reference pages.');
}

try {
  await generate((await findBinaries()).helm);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
