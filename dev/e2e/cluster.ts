import { delimiter } from 'node:path';
import { findExecutable } from '../control-plane/binaries.js';
import { eventually } from '../control-plane/eventually.js';
import { outputOf, run, type RunLimits, type RunOptions } from '../control-plane/process.js';

/** Long enough for a node to pull an image. */
export const WAIT_MS = 180_000;

type CallOptions = RunOptions & RunLimits;

/** A cluster, reached through kubectl and helm. Once `signal` aborts, every call and wait throws. */
export class Cluster {
  /** Each call names the context, so a `kubectl config use-context` in another terminal cannot redirect a run. */
  constructor(
    readonly context: string,
    readonly signal?: AbortSignal,
  ) {}

  /** The cluster of the current context. */
  static async current(signal: AbortSignal): Promise<Cluster> {
    const folders = (process.env.PATH ?? '').split(delimiter);
    const missing = ['kubectl', 'helm'].filter((tool) => findExecutable(tool, folders) === undefined);
    if (missing.length > 0) throw new Error(`Cannot find ${missing.join(' or ')} on PATH`);
    const context = await run('kubectl', ['config', 'current-context']);
    if (context.code !== 0) throw new Error(`KUBECONFIG names no cluster: ${context.stderr.trim()}`);
    return new Cluster(outputOf(context).trim(), signal);
  }

  kubectl(args: readonly string[], options?: CallOptions): Promise<string> {
    return this.#call('kubectl', `--context=${this.context}`, args, options);
  }

  helm(args: readonly string[], options?: CallOptions): Promise<string> {
    return this.#call('helm', `--kube-context=${this.context}`, args, options);
  }

  /** What `kubectl get` prints for these arguments. */
  async get<T>(...args: string[]): Promise<T> {
    return JSON.parse(await this.kubectl(['get', ...args, '--output=json', '--request-timeout=30s'])) as T;
  }

  async list<T>(...args: string[]): Promise<T[]> {
    return (await this.get<{ items: T[] }>(...args)).items;
  }

  async create(items: readonly object[], ...flags: string[]): Promise<void> {
    const stdin = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await this.kubectl(['create', '--filename=-', ...flags], { stdin });
  }

  /** Tries `check` until it neither throws nor returns false. What `guard` throws ends the wait at once. */
  wait<T>(what: string, check: () => T | Promise<T>, guard?: () => void): Promise<Exclude<T, false>> {
    return eventually(check, {
      what,
      timeoutMs: WAIT_MS,
      intervalMs: 1000,
      guard: () => {
        this.signal?.throwIfAborted();
        guard?.();
      },
    });
  }

  async #call(tool: string, context: string, args: readonly string[], options: CallOptions = {}): Promise<string> {
    const { signal = this.signal, timeoutMs = WAIT_MS } = options;
    signal?.throwIfAborted();
    const { code, stdout, stderr } = await run(tool, [context, ...args], { ...options, signal, timeoutMs });
    signal?.throwIfAborted();
    if (code === 0) return stdout;
    const how = code === null ? `was stopped, or took over ${timeoutMs / 1000} s` : 'failed';
    throw new Error(`${tool} ${args.slice(0, 2).join(' ')} ${how}: ${stderr.trim().split('\n').slice(-5).join('\n')}`);
  }
}
