/**
 * npm runs this after `npm ci`, before `npm pack`, and in the clone that it makes to install from a git URL. It is plain
 * JavaScript, because it must also run where nothing is installed yet.
 */
import { execSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, readFileSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';

/** The output goes to stderr, since `npm pack` prints its result on stdout. */
function npm(command) {
  execSync(`npm ${command}`, { stdio: ['ignore', process.stderr, 'inherit'] });
}

/**
 * To prepare a git URL, npm runs a second `npm install` in a temporary clone. That one inherits `--global`, so it
 * replaces the folder that is being installed with a link to the clone, which is then deleted. This puts the folder back.
 *
 * Dependencies that were unpacked into the folder meanwhile would be lost. npm unpacks a package that bundles one of them
 * before all the others, which is why package.json has `bundleDependencies`.
 */
function undoGlobalLink() {
  const { name } = JSON.parse(readFileSync('package.json', 'utf8'));
  const folder = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), name);
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  unlinkSync(folder);
  mkdirSync(folder);
}

const isPreparingGitUrl = process.env._PACOTE_NO_PREPARE_ !== undefined;
if (isPreparingGitUrl && process.env.npm_config_global === 'true') undoGlobalLink();

// The flags overrule those of the command that the user ran, which npm passes on in the environment.
if (!existsSync('node_modules')) npm('ci --ignore-scripts --include=dev --no-global --no-dry-run --no-audit --no-fund');
npm('run --silent build');
