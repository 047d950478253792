import type { ClusterFlags, InstallFlags } from '../session.js';

export interface PreviewOptions extends ClusterFlags, InstallFlags {
  readonly filename: readonly string[];
  readonly recursive?: boolean;
  readonly namespace?: string;
  readonly output: 'diff' | 'yaml' | 'json';
  readonly check?: boolean;
  readonly cluster?: boolean;
}
