import { reportOn } from '../../analysis/report/coverage.js';
import type { CoverageReport } from '../../analysis/report/report.js';
import { StoredView } from '../../analysis/report/stored-view.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import type { KubeObject } from '../../model/objects.js';
import { readPolicies } from '../policy-source.js';
import { installedSettings, policySetOf, withSession } from '../session.js';
import type { ReportFlags } from './flags.js';
import { readObjects } from './read.js';
import { unreadGaps } from './unread.js';

export function reportOnCluster(flags: ReportFlags): Promise<CoverageReport> {
  const { namespace } = flags;
  return withSession(flags, async (session) => {
    const now = Date.now();
    const policies = await readPolicies(session.reader, namespace === undefined ? undefined : [namespace], flags);
    const { settings, managed } = await installedSettings(session.client, flags);
    const { lists, extent } = await readObjects(session, {
      policies: policySetOf(policies, settings),
      managed,
      namespace,
    });
    const stored = [...lists.values()].flat();
    const view = new StoredView([...policies.objects, ...stored], BEHAVIOURS, settings, extent);
    view.now = now;
    const gaps = unreadGaps(extent, view, namespace, true);
    const hasCopies = Boolean(flags.clusterPolicies?.length);
    const isCopy = ({ metadata }: KubeObject): boolean => hasCopies && metadata.namespace === undefined;
    return reportOn({ view, cluster: session.cluster, namespace, stored, unstored: [], gaps, isCopy });
  });
}
