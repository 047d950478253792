import { cp, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { outputOf, run } from '../../dev/control-plane/process.js';
import { PROJECT_ROOT } from '../../dev/control-plane/replica.js';

/**
 * The tests start `chaperone` hundreds of times, and compiling it at each start would triple that cost. So it is compiled
 * once, into a folder of this run's own, from which Node still finds the project's packages.
 */
export default async function compileCli(project: TestProject): Promise<() => Promise<void>> {
  const folder = await mkdtemp(join(PROJECT_ROOT, 'node_modules', '.chaperone-'));
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
  await cp(join(PROJECT_ROOT, 'package.json'), join(folder, 'package.json'));
  const tsc = join(PROJECT_ROOT, 'node_modules/typescript/bin/tsc');
  const flags = ['--noCheck', '--declaration', 'false', '--outDir', join(folder, 'dist')];
  const compile = async (): Promise<void> => {
    outputOf(await run(process.execPath, [tsc, ...flags], { cwd: PROJECT_ROOT }));
  };
  await compile().catch(async (error: unknown) => {
    await remove();
    throw error;
  });
  project.onTestsRerun(compile);
  process.env.CHAPERONE_COMPILED_CLI = join(folder, 'dist/cli.js');
  return remove;
}
