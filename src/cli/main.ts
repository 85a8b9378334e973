#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { RowgateError } from '../plugin/errors';
import { addRedisOption, addServeOptions, type ServeOptions, type StoreOptions } from './options';
import { addRunCommand } from './run/command';

const EXIT_BAD_INPUT = 2;

// Container files often define a variable and leave it empty, which means "not set".
for (const [name, value] of Object.entries(process.env)) {
  if (value === '' && /^(ROWGATE_(?!SECRET_)|REDIS_URL$)/.test(name)) delete process.env[name];
}

const program = new Command('rowgate')
  .description('A rate limiter for rows: even pace, first in first out, nothing dropped.')
  .version(version)
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride();

// Each command imports its code when it runs, so that --help and bad usage answer at once.
addServeOptions(program.command('serve'))
  .description('run the JSON API, the builder page and the workers')
  .addHelpText(
    'after',
    '\nThe API key is made at the first start and kept in the data folder. ROWGATE_API_KEY overrides it.',
  )
  .action(async (options: ServeOptions) => (await import('./serve.js')).serve(options));

addRunCommand(program);

addRedisOption(program.command('demo'))
  .description('send rows to a strict local API, without and then with the limiter')
  .action(async (options: Pick<StoreOptions, 'redisUrl'>) => (await import('./demo/demo.js')).demo(options));

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
  } else if (error instanceof RowgateError) {
    console.error(`rowgate: ${error.message}`);
    process.exitCode = EXIT_BAD_INPUT;
  } else {
    throw error;
  }
});
