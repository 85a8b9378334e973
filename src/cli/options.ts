import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';

/** Where a command keeps its rows. */
export interface StoreOptions {
  redisUrl?: string;
  namespace: string;
  dataDir: string;
}

export interface ServeOptions extends StoreOptions {
  port: number;
  host: string;
}

const HIGHEST_PORT = 65_535;

function parsePort(value: string): number {
  if (/^\s*\d+\s*$/.test(value) && Number(value) <= HIGHEST_PORT) return Number(value);
  throw new InvalidArgumentError(`It must be a whole number from 0 to ${HIGHEST_PORT}.`);
}

/** An unset shell variable gives an empty value, which as a host would mean every network interface. */
function parseText(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('It must not be empty.');
  return value.trim();
}

const option = (flags: string, variable: string, description: string) =>
  new Option(flags, description).env(variable).argParser(parseText);

/** `openRedis` checks the URL, because commander would echo its password. */
export function addRedisOption(command: Command): Command {
  return command.addOption(option('--redis-url <url>', 'REDIS_URL', "the Redis to use, in place of rowgate's own"));
}

/** Adds the flags behind `StoreOptions`. */
export function addStoreOptions(command: Command): Command {
  return addRedisOption(command)
    .addOption(option('--namespace <name>', 'ROWGATE_NAMESPACE', 'keeps data apart in one Redis').default('rowgate'))
    .addOption(option('--data-dir <folder>', 'ROWGATE_DATA_DIR', "where rowgate's own files go").default('.rowgate'));
}

function parseFolder(value: string): string {
  const folder = resolve(parseText(value));
  try {
    if (statSync(folder).isDirectory()) return folder;
  } catch {
    // The message below covers a path that is missing or closed to this user.
  }
  throw new InvalidArgumentError('It must be a folder that this user can open.');
}

/** Calls find their secrets through the environment, so the flag sets its own variable. */
export function addSecretsOption(command: Command): Command {
  const secretsDir = option('--secrets-dir <folder>', 'ROWGATE_SECRETS_DIR', 'the file NAME there is {{secret.NAME}}');
  return command.addOption(secretsDir.argParser(parseFolder)).hook('preAction', () => {
    const folder = command.opts<{ secretsDir?: string }>().secretsDir;
    if (folder) process.env.ROWGATE_SECRETS_DIR = folder;
  });
}

/** Adds the flags behind `ServeOptions`. */
export function addServeOptions(command: Command): Command {
  const port = option('--port <number>', 'ROWGATE_PORT', 'the port to listen on; 0 picks a free one');
  command
    .addOption(port.argParser(parsePort).default(4020))
    .addOption(option('--host <address>', 'ROWGATE_HOST', 'the address to listen on').default('127.0.0.1'));
  return addSecretsOption(addStoreOptions(command));
}
