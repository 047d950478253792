/** Runs a built command against a synthetic cluster, with its listing. */
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { eventually } from '../../dev/control-plane/eventually.js';
import { run as runProcess, startProcess, temporaryFolder } from '../../dev/control-plane/process.js';
import { environmentOf, PROJECT_ROOT } from '../../dev/control-plane/replica.js';

export interface Measured<Report> {
  readonly report: Report;
  readonly seconds: number;
  /** The command's own, in all its threads. */
  readonly cpuSeconds: number;
  readonly peakMib: number;
}

/** Has the command print the kernel's account of its peak resident memory and processor time as it exits. */
export const PRINT_USAGE = `data:text/javascript,process.on('exit', () => {
  const usage = process.resourceUsage();
  console.error(usage.maxRSS, usage.userCPUTime + usage.systemCPUTime);
})`;

/** Runs Node with these arguments. The script must print its report, by default as JSON, and nothing else. */
export async function measureScript<Report>(
  args: readonly string[],
  parse: (text: string) => Report = JSON.parse,
): Promise<Measured<Report>> {
  const startedAt = performance.now();
  const { stdout, stderr } = await runProcess(process.execPath, ['--import', PRINT_USAGE, ...args], {
    env: environmentOf(),
  });
  const seconds = (performance.now() - startedAt) / 1000;
  const [, peakKib, microseconds] = /^(\d+) (\d+)\n$/.exec(stderr) ?? [];
  if (peakKib === undefined) throw new Error(`${args.join(' ')} failed: ${stderr}`);
  const report = parse(stdout);
  return { report, seconds, cpuSeconds: Number(microseconds) / 1e6, peakMib: Number(peakKib) / 1024 };
}

/** `apiServer` is the script that serves a cluster of that shape. */
export function measure<Report>(
  args: readonly string[],
  shape: object,
  apiServer = 'bench/drain-check/api-server.ts',
): Promise<Measured<Report>> {
  return withApiServer(apiServer, shape, ({ kubeconfig }) =>
    measureScript([join(PROJECT_ROOT, 'dist/cli.js'), ...args, '-o', 'json', '--kubeconfig', kubeconfig]),
  );
}

export interface Served {
  readonly server: string;
  readonly kubeconfig: string;
  /** It is removed afterwards. */
  readonly folder: string;
}

export async function withApiServer<T>(
  apiServer: string,
  shape: object,
  work: (served: Served) => Promise<T>,
): Promise<T> {
  const folder = await temporaryFolder();
  const script = join(PROJECT_ROOT, apiServer);
  const api = startProcess(process.execPath, ['--import', 'tsx', script, JSON.stringify(shape)], { cwd: PROJECT_ROOT });
  try {
    const waiting = { timeoutMs: 60_000, guard: api.assertRunning };
    const server = await eventually(() => api.lines.find((line) => line.startsWith('http://')) ?? false, waiting);
    const kubeconfig = join(folder.path, 'kubeconfig');
    const config = {
      'current-context': 'bench',
      contexts: [{ name: 'bench', context: { cluster: 'bench', user: 'bench' } }],
      clusters: [{ name: 'bench', cluster: { server } }],
      users: [{ name: 'bench', user: {} }],
    };
    await writeFile(kubeconfig, JSON.stringify(config));
    return await work({ server, kubeconfig, folder: folder.path });
  } finally {
    await api.stop();
    await folder.remove();
  }
}
