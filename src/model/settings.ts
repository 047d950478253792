import { DEFAULT_POOL_LABELS } from '../behaviours/node-pools/reserved-labels.js';
import type { Settings } from '../engine/contract/view.js';
import { DEFAULT_NAMESPACE } from './names.js';

/** The flags that shape a plan, named as the command line names them. */
export interface SettingFlags {
  /** Chaperone's own namespace. */
  readonly namespace?: string | undefined;
  readonly excludeNamespace?: readonly string[] | undefined;
  readonly poolLabel?: readonly string[] | undefined;
  readonly allowNodeLabel?: readonly string[] | undefined;
}

export function settingsFrom(flags: SettingFlags = {}): Settings {
  const { namespace = DEFAULT_NAMESPACE, excludeNamespace = [], poolLabel = [], allowNodeLabel = [] } = flags;
  return {
    excludedNamespaces: new Set(['kube-system', 'kube-node-lease', namespace, ...excludeNamespace]),
    poolLabels: poolLabel.length > 0 ? poolLabel : DEFAULT_POOL_LABELS,
    allowedNodeLabels: allowNodeLabel,
  };
}
