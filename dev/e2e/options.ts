import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { PREVIOUS_RELEASE, type Labels } from './names.js';

export const USAGE = `Usage: KUBECONFIG=FILE npm run e2e -- --image IMAGE [options]

  --image IMAGE           Chaperone's image, built from this tree, with a tag or a digest
  --app-image IMAGE       an image with busybox's sh and httpd (default: busybox:1.37)
  --previous-image IMAGE  the last release's image; without it, the upgrade is not tested
  --previous-chart PATH   that release's chart (default: from commit ${PREVIOUS_RELEASE})
  --values FILE           more values for both charts, such as hostNetwork
  --selector KEY=VALUE    the labels of the pool's nodes, with commas between (default: every node)
  --manual                do not drain: keep up the load while you upgrade the pool, until you press Enter
  --drain-command TEXT    the same, until this shell command ends
  --drain-timeout MINUTES the limit for either of those (default: 120)
  --yes                   do not ask first`;

/** An image's name, in the parts that the chart takes. */
export interface Image {
  readonly name: string;
  readonly repository: string;
  readonly tag: string;
  readonly digest: string;
}

export type Drainer =
  | { readonly kind: 'kubectl' }
  | { readonly kind: 'manual'; readonly timeoutMs: number }
  | { readonly kind: 'command'; readonly timeoutMs: number; readonly command: string };

export interface Options {
  readonly image: Image;
  readonly appImage: string;
  readonly previousImage: Image | undefined;
  readonly previousChart: string | undefined;
  readonly valuesFile: string | undefined;
  readonly nodeSelector: Labels;
  readonly drainer: Drainer;
  readonly yes: boolean;
}

const MAX_DRAIN_MINUTES = 24 * 60;

/** Throws if the arguments are wrong, or if they need a terminal and there is none. */
export function parseOptions(args: string[], env: NodeJS.ProcessEnv, hasTerminal: boolean): Options {
  const { values } = parseArgs({
    args,
    options: {
      image: { type: 'string' },
      'app-image': { type: 'string', default: 'busybox:1.37' },
      'previous-image': { type: 'string' },
      'previous-chart': { type: 'string' },
      values: { type: 'string' },
      selector: { type: 'string' },
      manual: { type: 'boolean', default: false },
      'drain-command': { type: 'string' },
      'drain-timeout': { type: 'string', default: '120' },
      yes: { type: 'boolean', default: false },
    },
  });
  // No image is published, so any default name could be a stranger's, and would run with Chaperone's rights.
  if (values.image === undefined) throw new Error('--image is required');
  if (!env.KUBECONFIG) throw new Error('KUBECONFIG must name the cluster, since the default one may be production');
  if (!hasTerminal && !values.yes) throw new Error('There is no terminal to ask on. Pass --yes to drain unasked.');
  if (!hasTerminal && values.manual) throw new Error('--manual needs a terminal. Use --drain-command.');
  const previous = values['previous-image'];
  if (previous === undefined && values['previous-chart'] !== undefined) {
    throw new Error('--previous-chart needs --previous-image');
  }

  // npm runs a script in the project's root, and says where the user was.
  const path = (flag: 'previous-chart' | 'values'): string | undefined => {
    const given = values[flag];
    if (given === undefined) return undefined;
    const found = resolve(env.INIT_CWD ?? '.', given);
    if (!existsSync(found)) throw new Error(`--${flag}: ${found} does not exist`);
    return found;
  };
  return {
    image: parseImage('--image', values.image),
    appImage: values['app-image'],
    previousImage: previous === undefined ? undefined : parseImage('--previous-image', previous),
    previousChart: path('previous-chart'),
    valuesFile: path('values'),
    nodeSelector: { 'kubernetes.io/os': 'linux', ...parseSelector(values.selector) },
    drainer: parseDrainer(values.manual, values['drain-command'], values['drain-timeout']),
    yes: values.yes,
  };
}

function parseImage(flag: string, name: string): Image {
  const [, repository, tag = '', digest = ''] = /^([^\s@]+?)(?::([\w.-]+))?(?:@(sha256:\w+))?$/.exec(name) ?? [];
  if (repository === undefined || (tag === '' && digest === '')) {
    throw new Error(`${flag} must be REPOSITORY:TAG or REPOSITORY@sha256:DIGEST, not ${JSON.stringify(name)}`);
  }
  return { name, repository, tag, digest };
}

/** The selector also becomes the pods' `nodeSelector`, which can only test for equality. */
function parseSelector(text: string | undefined): Labels {
  const pairs = (text?.split(',') ?? []).map((term): [string, string] => {
    const [, key, value] = /^([\w./-]+)=([\w.-]*)$/.exec(term.trim()) ?? [];
    if (key === undefined || value === undefined) {
      throw new Error(`--selector takes only KEY=VALUE, not ${JSON.stringify(term)}`);
    }
    return [key, value];
  });
  return Object.fromEntries(pairs);
}

function parseDrainer(manual: boolean, command: string | undefined, timeout: string): Drainer {
  const minutes = Number(timeout);
  if (!(minutes > 0 && minutes <= MAX_DRAIN_MINUTES)) {
    throw new Error(`--drain-timeout must be a number of minutes above 0, up to ${MAX_DRAIN_MINUTES}`);
  }
  const timeoutMs = Math.ceil(minutes * 60_000);
  if (command === undefined) return manual ? { kind: 'manual', timeoutMs } : { kind: 'kubectl' };
  if (manual) throw new Error('Give --manual or --drain-command, not both');
  return { kind: 'command', timeoutMs, command };
}
