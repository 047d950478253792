import type { InputFlags } from '../inputs.js';
import type { InstallFlags } from '../session.js';

export interface CheckOptions extends InstallFlags, InputFlags {
  readonly cluster?: boolean;
  readonly namespace?: string;
  readonly strict?: boolean;
  readonly output: 'text' | 'json';
}
