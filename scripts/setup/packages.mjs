// Installs the npm packages unless those in node_modules satisfy package.json. None needs its install script.
import { spawnSync } from 'node:child_process';
import { run, say } from './shell.mjs';

// An npm that runs this script hands down its flags: --silent, --global, --dry-run, --omit=dev.
const THIS_CHECKOUT = ['--include=dev', '--no-global', '--no-dry-run'];

if (spawnSync('npm', ['ls', ...THIS_CHECKOUT]).status !== 0) {
  say('installing the npm packages.');
  if (!run('npm', 'ci', '--ignore-scripts', '--loglevel=notice', ...THIS_CHECKOUT)) process.exit(1);
}
