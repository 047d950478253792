// Calls the built library's `readCluster` on the server at a URL, and prints how many pods it gave.
import { argv, stdout } from 'node:process';
import { readCluster } from '../../dist/index.js';

const objects = await readCluster({
  getCurrentCluster: () => ({ server: argv[2] }),
  applyToHTTPSOptions: async () => undefined,
});
stdout.write(String(objects.filter(({ kind }) => kind === 'Pod').length));
