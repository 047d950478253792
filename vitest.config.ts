import { defineConfig } from 'vitest/config';
import { SummaryReporter } from './test/support/summary-reporter.js';

const timeouts = { testTimeout: 90_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    // Each worker may run a control plane of its own. The third uses the time in which the others wait.
    maxWorkers: 3,
    globalSetup: ['test/support/compile-cli.ts'],
    // The control plane's heaps are small, so collecting less often costs little memory and saves processor time.
    env: { GOGC: '400' },
    reporters: ['default', new SummaryReporter()],
    projects: [
      { test: { ...timeouts, name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/cluster/**'] } },
      {
        test: {
          ...timeouts,
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          globalSetup: ['test/support/provide-binaries.ts'],
        },
      },
    ],
  },
});
