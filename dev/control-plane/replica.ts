import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Json } from './connection.js';
import { eventually } from './eventually.js';
import { LOOPBACK } from './ports.js';
import { run, startProcess, type RunningProcess, type RunOptions, type RunResult } from './process.js';

export const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));

const START_DEADLINE_MS = 60_000;
const PROBE_INTERVAL_MS = 100;

export interface CliOptions {
  /** Runs dist/cli.js, which `npm run build` makes, in place of the source. */
  readonly built?: boolean;
  readonly nodeArgs?: readonly string[];
  /** Added to this process's environment. */
  readonly env?: NodeJS.ProcessEnv;
}

/** One running `chaperone serve`. */
export interface Replica {
  readonly process: RunningProcess;
  readonly port: number;
  readonly opsPort: number;
  /** What the latest probe of /readyz said. */
  readonly ready: boolean;
  waitReady(): Promise<void>;
  /** The JSON log records so far. */
  logs(): Json[];
  /** The text of /metrics. */
  metrics(): Promise<string>;
  /** The sum of a metric's samples that have these labels; 0 if there is none. */
  metric(name: string, labels?: Readonly<Record<string, string>>): Promise<number>;
  /** SIGTERM; gives the exit code. */
  stop(): Promise<number | null>;
  kill(): Promise<number | null>;
}

/** What Node must be given to run `chaperone ARGS`. A run of the tests has compiled the source already. */
export function nodeArguments(args: readonly string[], { built, nodeArgs = [] }: CliOptions = {}): string[] {
  const compiled = built ? join(PROJECT_ROOT, 'dist/cli.js') : process.env.CHAPERONE_COMPILED_CLI;
  const entry = compiled ? [compiled] : ['--import', 'tsx', join(PROJECT_ROOT, 'src/cli.ts')];
  return [...nodeArgs, ...entry, ...args];
}

/** Only loopback is reached, so this machine's extra CAs are left out. Reading them can triple Node's start. */
export function environmentOf({ env }: CliOptions = {}): NodeJS.ProcessEnv {
  return { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env };
}

/** Runs `chaperone ARGS` to its end, in the project's folder. */
export function runChaperone(
  args: readonly string[],
  options: CliOptions & Pick<RunOptions, 'stdin'> = {},
): Promise<RunResult> {
  const env = environmentOf(options);
  return run(process.execPath, nodeArguments(args, options), { stdin: options.stdin, env, cwd: PROJECT_ROOT });
}

/** Runs `chaperone serve FLAGS` on free loopback ports, and returns once it listens. */
export async function startReplica(flags: readonly string[], options: CliOptions = {}): Promise<Replica> {
  const local = ['--host', LOOPBACK, '--port', '0', '--ops-port', '0', '--shutdown-delay', '0'];
  const server = startProcess(process.execPath, nodeArguments(['serve', ...local, ...flags], options), {
    env: environmentOf(options),
    cwd: PROJECT_ROOT,
  });
  const logs = (): Json[] => server.lines.filter((line) => line.startsWith('{"')).map((line) => JSON.parse(line));
  const waiting = { timeoutMs: START_DEADLINE_MS, guard: server.assertRunning };

  const { port, opsPort } = await eventually(() => logs().find((record) => record.msg === 'listening') ?? false, {
    ...waiting,
    what: 'Chaperone to listen',
  }).catch(async (error: unknown) => {
    await server.kill();
    throw error;
  });

  async function ops(path: string): Promise<string> {
    const response = await fetch(`http://${LOOPBACK}:${opsPort}${path}`, { signal: AbortSignal.timeout(10_000) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path} gave ${response.status}: ${text}`);
    return text;
  }

  let ready = false;
  async function probeWhileRunning(): Promise<void> {
    while (server.running) {
      ready = await ops('/readyz').then(
        () => true,
        () => false,
      );
      await sleep(PROBE_INTERVAL_MS);
    }
  }
  void probeWhileRunning();

  return {
    process: server,
    port,
    opsPort,
    get ready() {
      return ready && server.running;
    },
    async waitReady() {
      await eventually(() => ops('/readyz').then(() => ready), { ...waiting, what: 'Chaperone to be ready' });
    },
    logs,
    metrics: () => ops('/metrics'),
    metric: async (name, labels = {}) => sumSamples(await ops('/metrics'), name, labels),
    stop: server.stop,
    kill: server.kill,
  };
}

function sumSamples(text: string, name: string, labels: Readonly<Record<string, string>>): number {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return text
    .split('\n')
    .filter((line) => line.startsWith(`${name} `) || line.startsWith(`${name}{`))
    .filter((line) => pairs.every((pair) => line.includes(`{${pair}`) || line.includes(`,${pair}`)))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}
