import type { InputFlags } from '../inputs.js';
import type { InstallFlags } from '../session.js';

export interface PreviewOptions extends InstallFlags, InputFlags {
  readonly namespace?: string;
  readonly output: 'diff' | 'yaml' | 'json';
  readonly check?: boolean;
  readonly cluster?: boolean;
}
