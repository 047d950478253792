import type { Command } from 'commander';
import { DEFAULT_NAMESPACE } from '../../model/names.js';
import { dnsLabel, repeatable, withExamples } from '../flags.js';
import type { certs } from './index.js';

export function addCerts(program: Command): void {
  const command = program
    .command('certs')
    .description('write a CA and a serving certificate for local use')
    .requiredOption('--out <folder>', 'where to write ca.crt, tls.crt and tls.key')
    .addOption(repeatable('--host <name>', 'another DNS name or IP address for the certificate'))
    .option('--namespace <name>', 'the namespace of the Service', dnsLabel, DEFAULT_NAMESPACE)
    .option('--name <name>', 'the name of the Service', dnsLabel, 'chaperone')
    .option('--force', 'overwrite files that exist')
    .action(async (options: Parameters<typeof certs>[0]) => {
      await (await import('./index.js')).certs(options);
    });
  withExamples(command, 'chaperone certs --out certs/', 'chaperone certs --out certs/ --host dev.example.com --force');
}
