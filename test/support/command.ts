import { Writable } from 'node:stream';
import { runCommandLine } from '../../src/cli/program';
import { onCleanup, tempDir } from './cleanup';
import { inheritedEnv, type SpawnOptions } from './process';

interface CommandOptions extends SpawnOptions {
  /** Standard error is a terminal, which gets the progress at once and not every five seconds. */
  hasTerminal?: boolean;
}

/**
 * Starts `rowgate run` in the test's own process, which saves loading the code anew for each command. The folder and the
 * variables are this process's until cleanup, so commands that run at the same time must have the same ones.
 */
export function startCommand(args: string[], { env, cwd = tempDir(), hasTerminal = false }: CommandOptions = {}) {
  const before = { env: process.env, cwd: process.cwd() };
  const variables = Object.entries({ ...inheritedEnv(), TERM: 'xterm', ...env }).filter(
    ([, value]) => value !== undefined,
  );
  process.env = Object.fromEntries(variables);
  process.chdir(cwd);
  onCleanup(() => {
    process.env = before.env;
    process.chdir(before.cwd);
  });

  const output = { stdout: '', stderr: '' };
  const streamTo = (name: keyof typeof output) =>
    new Writable({
      write(chunk, _encoding, done) {
        output[name] += chunk;
        done();
      },
    }) as NodeJS.WriteStream;
  const stopper = new AbortController();
  const stderr = Object.assign(streamTo('stderr'), hasTerminal && { isTTY: true, columns: 200 });
  const terminal = { stdout: streamTo('stdout'), stderr, stopSignal: () => stopper.signal };
  const exited = runCommandLine(args, terminal).then((code) => ({ code, ...output }));

  /** Asks the command to stop, as this signal would, and waits for the end. */
  function stop(signal: NodeJS.Signals = 'SIGTERM') {
    stopper.abort(signal);
    return exited;
  }

  onCleanup(() => stop());
  return { output, exited, stop };
}
