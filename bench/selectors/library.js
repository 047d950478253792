// Calls the built library's `check` on the objects in a JSON file, and prints the result.
import { readFileSync } from 'node:fs';
import { argv, stdout } from 'node:process';
import { check } from '../../dist/index.js';

const { items } = JSON.parse(readFileSync(argv[2], 'utf8'));
stdout.write(JSON.stringify(await check(items)));
