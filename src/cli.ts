#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { CommanderError } from 'commander';
import { createProgram } from './commands/program.js';
import { InputError, messageOf } from './model/errors.js';
import { outputTo } from './terminal/output.js';

const EXIT_FAILED = 1;
const EXIT_BAD_INPUT = 2;

const { version } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

// A reader such as `head` may stop early. What is left to print is dropped, and any work in hand is finished.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    process.exitCode = EXIT_FAILED;
    if (stream === process.stdout) process.stderr.write(`error: cannot write the output: ${error.message}\n`);
  });
}

try {
  await createProgram(version).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // Commander has printed its own message, or the help.
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
  } else {
    const stderr = outputTo(process.stderr);
    for (const line of messageOf(error).split('\n')) stderr.line(`error: ${line}`);
    process.exitCode = error instanceof InputError ? EXIT_BAD_INPUT : EXIT_FAILED;
  }
}
