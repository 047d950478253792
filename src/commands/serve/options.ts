import { Option, type Command } from 'commander';
import { DEFAULT_NAMESPACE } from '../../model/names.js';
import {
  DECIMAL,
  dnsLabel,
  excludeResourceOption,
  notEmpty,
  numberUpTo,
  repeatable,
  withClusterFlags,
  withExamples,
  withSettingFlags,
} from '../flags.js';
import type { ServeOptions } from './backend.js';

const MAX_PORT = 65_535;

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .description('run the admission webhook and the reconciler')
    .option('--host <address>', 'the address to listen on (default: every interface; with --from, 127.0.0.1)', notEmpty)
    .option('--port <number>', 'the TLS port for the webhooks', numberUpTo(MAX_PORT), 8443)
    .option('--ops-port <number>', 'the plain HTTP port for /healthz, /readyz and /metrics', numberUpTo(MAX_PORT), 8080)
    .option('--namespace <name>', "Chaperone's own namespace", dnsLabel, DEFAULT_NAMESPACE)
    .option('--name <name>', 'the name of its Service, Lease and webhook configurations', dnsLabel, 'chaperone')
    .addOption(
      repeatable('--resource <name>', 'another resource to look after, such as secrets or widgets.example.com'),
    )
    .addOption(excludeResourceOption().conflicts('from'))
    .option(
      '--cert-dir <folder>',
      'serve with tls.crt and tls.key from here, in place of self-managed certificates',
      notEmpty,
    )
    .addOption(
      repeatable(
        '--from <path>',
        'take policies and objects from this file or folder: no cluster, no reconciler',
      ).conflicts(['kubeconfig', 'context', 'as', 'asGroup']),
    )
    .option(
      '--write-rate <number>',
      'objects a second that the reconciler may write, and large ones that it may read; 0 is no limit',
      numberUpTo(100_000, DECIMAL),
      50,
    )
    .option(
      '--restore-grace <seconds>',
      'how long a disruptive edit stays when its policy is missing and was not seen deleted',
      numberUpTo(86_400),
      600,
    )
    .option('--no-evictions', 'count on no surge, because the webhook on evictions is not registered')
    .option('--shutdown-delay <seconds>', 'how long to go on serving after SIGTERM', numberUpTo(3600, DECIMAL), 5)
    .addOption(
      new Option('--log-level <level>', 'the least severe level to log')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    );
  withExamples(
    command,
    'chaperone serve --from examples/ --cert-dir certs/',
    'chaperone serve --resource secrets --resource widgets.example.com',
  );
  withClusterFlags(withSettingFlags(command)).action(async (options: ServeOptions) => {
    await (await import('./index.js')).serve(options);
  });
}
