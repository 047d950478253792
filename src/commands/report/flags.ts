import type { InputFlags } from '../inputs.js';
import type { PolicySourceFlags } from '../policy-source.js';
import type { InstallFlags } from '../session.js';

export interface ReportFlags extends InstallFlags, InputFlags, PolicySourceFlags {
  readonly namespace?: string;
  readonly all?: boolean;
  readonly output: 'text' | 'json' | 'csv';
}
