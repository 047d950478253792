import type { InstallFlags } from '../session.js';

export interface PreviewOptions extends InstallFlags {
  readonly filename: readonly string[];
  readonly recursive?: boolean;
  readonly namespace?: string;
  readonly output: 'diff' | 'yaml' | 'json';
  readonly check?: boolean;
  readonly cluster?: boolean;
}
