import { spawnSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, resolve } from 'node:path';

/**
 * Standard output is left to the command that follows the set-up.
 * @param {string} message
 */
export const say = (message) => console.error(`rowgate set-up: ${message}`);

/**
 * Shows a command, runs it, and tells whether it worked.
 * @param {...string} command
 */
export function run(...command) {
  const [program = '', ...args] = command;
  console.error(`$ ${command.join(' ')}`);
  return spawnSync(program, args, { stdio: ['inherit', process.stderr, 'inherit'] }).status === 0;
}

/**
 * The full path of the first of these programs that exists. A bare name is looked up on PATH.
 * @param {...string} names
 */
export function find(...names) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find(isExecutable);
}

/** @param {string} path */
function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
