import { spawn } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';

const KEPT_LINES = 20_000;
const STOP_DEADLINE_MS = 40_000;
const RUN_DEADLINE_MS = 300_000;

export interface RunningProcess {
  readonly pid: number | undefined;
  /** The exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  readonly running: boolean;
  /** The latest lines of stdout and stderr. */
  readonly lines: readonly string[];
  /** Throws, with the last output, if the process has ended. */
  assertRunning(): void;
  /** SIGTERM, then SIGKILL if that takes too long. */
  stop(): Promise<number | null>;
  kill(): Promise<number | null>;
}

export interface RunOptions {
  readonly stdin?: string | Buffer;
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
}

export interface RunLimits {
  /** When the command is killed. The default is five minutes. */
  readonly timeoutMs?: number;
  /** Sends the command SIGTERM. The result still comes only once the command has ended. */
  readonly signal?: AbortSignal;
  /** Gets each line of the standard output as it arrives. */
  readonly onLine?: (line: string) => void;
}

export interface RunResult {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/**
 * Runs a shell script when this process ends, however it ends, unless the returned function is called first.
 * The script waits on a pipe that the kernel closes, which works after SIGKILL too.
 */
export function atExit(script: string, argument: string): () => void {
  const watchdog = spawn('/bin/sh', ['-c', `read -r _ || { ${script}; }`, 'watchdog', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watchdog.stdin.on('error', () => {});
  watchdog.unref();
  return () => void watchdog.stdin.end('\n');
}

/** A private folder that does not outlive this process. */
export async function temporaryFolder(): Promise<{ path: string; remove(): Promise<void> }> {
  const path = await mkdtemp(join(tmpdir(), 'chaperone-'));
  // The pause lets the processes that write there be killed first.
  const cancel = atExit('sleep 1; rm -rf "$1"', path);
  return { path, remove: () => rm(path, { recursive: true, force: true }).then(cancel) };
}

/** Starts a process that does not outlive this one. It has its own group, so Ctrl-C leaves the order of stopping to us. */
export function startProcess(
  command: string,
  args: readonly string[],
  options: Omit<RunOptions, 'stdin'> & { readonly showOutput?: boolean } = {},
): RunningProcess {
  const output = options.showOutput ? 2 : 'pipe';
  const child = spawn(command, args, {
    env: options.env,
    cwd: options.cwd,
    detached: true,
    stdio: ['ignore', output, output],
  });
  if (child.pid !== undefined) child.once('exit', atExit('kill -9 "$1"', String(child.pid)));

  const lines: string[] = [];
  const keep = (line: string): void => {
    if (lines.push(line) > 2 * KEPT_LINES) lines.splice(0, KEPT_LINES);
  };
  for (const input of [child.stdout, child.stderr]) if (input) createInterface({ input }).on('line', keep);
  child.on('error', (error) => keep(error.message));

  let running = true;
  const exited = new Promise<number | null>((resolve) => {
    child.once('close', (code) => {
      running = false;
      resolve(code);
    });
  });
  return {
    pid: child.pid,
    exited,
    lines,
    get running() {
      return running;
    },
    assertRunning() {
      if (running) return;
      const how = child.exitCode ?? child.signalCode;
      throw new Error(`${basename(command)} ended (${how}):\n${lines.slice(-20).join('\n')}`);
    },
    stop() {
      child.kill('SIGTERM');
      const timer = setTimeout(() => child.kill('SIGKILL'), STOP_DEADLINE_MS);
      return exited.finally(() => clearTimeout(timer));
    },
    kill() {
      child.kill('SIGKILL');
      return exited;
    },
  };
}

/** Runs a command to its end. A non-zero exit is a result, not an error. */
export function run(
  command: string,
  args: readonly string[],
  options: RunOptions & RunLimits = {},
): Promise<RunResult> {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { env: options.env, cwd: options.cwd });
    const timer = setTimeout(() => child.kill('SIGKILL'), options.timeoutMs ?? RUN_DEADLINE_MS);
    const terminate = (): void => void child.kill('SIGTERM');
    options.signal?.addEventListener('abort', terminate);
    if (options.onLine) createInterface({ input: child.stdout }).on('line', options.onLine);
    let stdout = '';
    let stderr = '';
    child.stdout.setEncoding('utf8').on('data', (text: string) => (stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr += text));
    // A command may exit without reading its input.
    child.stdin.on('error', () => {}).end(options.stdin);
    child.on('error', reject).on('close', (code) => {
      clearTimeout(timer);
      options.signal?.removeEventListener('abort', terminate);
      resolve({ code, stdout, stderr });
    });
  });
}

/** The standard output of a command that has to succeed. */
export function outputOf(result: RunResult): string {
  if (result.code !== 0) throw new Error(`Command exited with ${result.code}: ${result.stderr.trim()}`);
  return result.stdout;
}
