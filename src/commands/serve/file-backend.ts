import type { Logger } from 'pino';
import { plainRoutes } from '../../admission/routes.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { loadWorld } from '../../files/world.js';
import { onAbort } from '../../kube/waiting.js';
import { settingsFrom } from '../../model/settings.js';
import { ephemeralSource } from '../../tls/ephemeral-source.js';
import type { Backend, ServeOptions } from './backend.js';

export async function fileBackend(options: ServeOptions, log: Logger): Promise<Backend> {
  const { view, warnings } = await loadWorld(options.from, BEHAVIOURS, settingsFrom(options));
  for (const warning of warnings) log.warn({ warning }, 'policy warning');
  log.info({ policies: view.policies.all.length }, 'serving from files');
  return {
    context: {
      self: undefined,
      behaviours: BEHAVIOURS,
      withView: (_requester, run) => Promise.resolve(run(view)),
      allows: () => Promise.resolve(true),
    },
    gauges: {
      leader: () => false,
      conflicts: () => 0,
      problems: () => [],
      judged: () => [],
      queueDepth: () => 0,
      staleness: () => [],
    },
    routes: plainRoutes(),
    startRoutes: () => Promise.resolve(),
    certificates: ephemeralSource,
    whyUnready: () => undefined,
    run: (_metrics, signal) => new Promise((resolve) => onAbort(signal, resolve)),
    close: () => Promise.resolve(),
  };
}
