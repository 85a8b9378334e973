import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { apiClient } from './api';
import { onCleanup, tempDir } from './cleanup';
import { timingsEnv } from './timings';
import { until } from './wait';

export const CLI_PATH = resolve(__dirname, '../../dist/src/cli/main.js');

/** How long a process gets at cleanup to stop its own Redis, before it is killed. */
const GRACE_MS = 5000;

export interface SpawnOptions {
  env?: Record<string, string | undefined>;
  /** A new temporary folder by default, so that the default data folder is the test's own. */
  cwd?: string;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** The developer's own settings must not point a test at their Redis. */
export const inheritedEnv = () =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ROWGATE_|REDIS_URL$)/.test(name)));

/** Starts a program as the leader of a process group, as a shell does. It is ended at cleanup. */
export function spawnProgram(program: string, args: string[], { env, cwd = tempDir() }: SpawnOptions = {}) {
  const child = spawn(program, args, { cwd, env: { ...inheritedEnv(), ...timingsEnv(), ...env }, detached: true });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (chunk) => (output[name] += chunk));
  }
  const exited = new Promise<Exit>((done, fail) => {
    child.on('error', fail).on('close', (code, signal) => done({ code, signal, ...output }));
  });
  const isRunning = () => child.exitCode === null && child.signalCode === null;

  /** Sends a signal and waits for the end. */
  function stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<Exit> {
    child.kill(signal);
    return exited;
  }

  onCleanup(async () => {
    child.kill('SIGCONT');
    const timer = setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
    await stop().finally(() => clearTimeout(timer));
  });

  return {
    pid: child.pid!,
    cwd,
    stdin: child.stdin,
    output,
    exited,
    isRunning,
    stop,
    signal: (signal: NodeJS.Signals) => child.kill(signal),
    /** What Ctrl-C does: SIGINT to the whole process group. */
    pressCtrlC: () => process.kill(-child.pid!, 'SIGINT'),
  };
}

/** Starts the built command line. `npm test` builds it first. */
export const spawnCli = (args: string[], options?: SpawnOptions) =>
  spawnProgram(process.execPath, [CLI_PATH, ...args], options);

export const runCli = (args: string[], options?: SpawnOptions): Promise<Exit> => spawnCli(args, options).exited;

/** Starts `rowgate serve` on a free port and waits for its link. Without `--redis-url` it starts its own Redis. */
export async function spawnServe(args: string[] = [], options?: SpawnOptions) {
  const cli = spawnCli(['serve', '--port', '0', ...args], options);
  const [link, url, key] = await until(() => {
    if (!cli.isRunning()) throw new Error(`rowgate serve ended early:\n${cli.output.stderr}`);
    return /(http:\/\/\S+)\/(?:#key=(\S+))?(?=\n)/.exec(cli.output.stdout);
  }, 'the link of rowgate serve');
  const apiKey = key ? decodeURIComponent(key) : options!.env!.ROWGATE_API_KEY!.trim();
  return { ...cli, link, url, apiKey, api: apiClient(url, apiKey) };
}

export type Serve = Awaited<ReturnType<typeof spawnServe>>;
