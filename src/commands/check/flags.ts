import type { InputFlags } from '../inputs.js';
import type { InstallFlags } from '../session.js';

export interface CheckOptions extends InstallFlags, InputFlags {
  readonly cluster?: boolean;
  readonly namespace?: string;
  readonly strict?: boolean;
  readonly clusterPolicies: readonly string[];
  readonly baseline?: string;
  readonly writeBaseline?: string;
  readonly shrinkBaseline?: boolean;
  readonly complete?: boolean;
  readonly output: 'text' | 'json' | 'sarif' | 'junit';
}
