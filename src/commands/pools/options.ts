import type { Command } from 'commander';
import { outputOption, repeatable, withExamples, withInstallFlags } from '../flags.js';
import type { PoolsOptions, WriteOptions } from './index.js';

export function addPools(program: Command): void {
  const pools = program.command('pools').description('show and change the labels of node pools');
  withExamples(pools, 'chaperone pools list', 'chaperone pools set gpu team=ml', 'chaperone pools sync -f pools.yaml');
  const load = (): Promise<typeof import('./index.js')> => import('./index.js');
  const reading = (usage: string, description: string, ...examples: string[]): Command => {
    const command = pools
      .command(usage)
      .description(description)
      .addOption(outputOption('text', 'json', 'yaml'));
    return withExamples(withInstallFlags(command), ...examples.map((rest) => `chaperone pools ${rest}`));
  };
  const writing: typeof reading = (...args) =>
    reading(...args).option('--dry-run', 'have the server check each change, and store nothing');

  reading('list', 'list every pool that has nodes or a label set', 'list -o json').action(
    async (options: PoolsOptions) => (await load()).list(options),
  );
  reading('get <pool>', "show a pool's label sets and nodes", 'get gpu').action(
    async (pool: string, options: PoolsOptions) => (await load()).get(pool, options),
  );
  writing(
    'set <pool> <labels...>',
    'add labels to a pool with KEY=VALUE, or remove them with KEY-',
    'set gpu team=ml tier-',
  ).action(async (pool: string, labels: string[], options: WriteOptions) => (await load()).set(pool, labels, options));
  writing('delete <pools...>', 'delete the label sets of pools, which takes their labels back', 'delete gpu').action(
    async (names: string[], options: WriteOptions) => (await load()).remove(names, options),
  );
  writing('sync', 'give each pool in a file exactly the labels listed for it', 'sync -f pools.yaml --dry-run')
    .addOption(
      repeatable('-f, --filename <path>', 'a file or folder that maps pools to labels, or - for standard input'),
    )
    .action(async (options: WriteOptions & { filename: string[] }) => (await load()).sync(options.filename, options));
}
