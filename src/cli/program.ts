import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { RowgateError } from '../plugin/errors';
import { addRedisOption, addServeOptions, addStoreOptions, type ServeOptions, type StoreOptions } from './options';
import { printable } from './printable';
import { addRunCommand } from './run/command';
import type { RunOptions } from './run/run-options';
import type { Terminal } from './terminal';

const EXIT_BAD_INPUT = 2;
const NEEDS_OPEN_FOLDER = 'It needs a data folder that rowgate serve or rowgate run has open, or --redis-url.';

/** Runs the command that the arguments name, and gives its exit code. */
export async function runCommandLine(args: string[], terminal: Terminal): Promise<number> {
  const { stdout, stderr } = terminal;
  let exitCode = 0;
  const program = new Command('rowgate')
    .description('A rate limiter for rows: even pace, first in first out, nothing dropped.')
    .version(version)
    .showHelpAfterError('Add --help to see the usage.')
    .configureOutput({ writeOut: (text) => stdout.write(text), writeErr: (text) => stderr.write(text) })
    .exitOverride();

  // Each command imports its code when it runs, so that --help and bad usage answer at once.
  addServeOptions(program.command('serve'))
    .description('run the JSON API, the builder page and the workers')
    .addHelpText(
      'after',
      '\nThe API key is made at the first start and kept in the data folder. ROWGATE_API_KEY overrides it.',
    )
    .action(async (options: ServeOptions) => {
      exitCode = await (await import('./serve.js')).serve(options);
    });

  addRunCommand(program).action(async (workflowPath: string, rowsPath: string, options: RunOptions) => {
    exitCode = await (await import('./run/run.js')).run(workflowPath, rowsPath, options, terminal);
  });

  addStoreOptions(program.command('status'))
    .description("show what waits at the server's workflows, at live runs and at shared limits")
    .option('--json', 'print it as data')
    .addHelpText('after', `\n${NEEDS_OPEN_FOLDER}`)
    .action(async (options: StoreOptions) => (await import('./status/status.js')).status(options, terminal));

  for (const [verb, description] of [
    ['pause', 'make the rows of a workflow, a live run or a shared limit wait'],
    ['resume', 'let the rows of a workflow, a live run or a shared limit go on'],
  ] as const) {
    addStoreOptions(program.command(verb))
      .description(description)
      .argument('<name>', 'the name of a workflow, a live run or a shared limit, or its id from rowgate status')
      .addHelpText('after', `\n${NEEDS_OPEN_FOLDER}`)
      .action(async (name: string, options: StoreOptions) =>
        (await import('./status/pause.js')).setPaused(verb, name, options, terminal),
      );
  }

  addRedisOption(program.command('demo'))
    .description('send rows to a strict local API, without and then with the limiter')
    .action(async (options: Pick<StoreOptions, 'redisUrl'>) => {
      exitCode = await (await import('./demo/demo.js')).demo(options);
    });

  try {
    await program.parseAsync(args, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
    if (!(error instanceof RowgateError)) throw error;
    stderr.write(`rowgate: ${printable(error.message)}\n`);
    return EXIT_BAD_INPUT;
  }
}
