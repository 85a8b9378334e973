import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { tempDir } from '../support/cleanup';
import { startCommand } from '../support/command';
import { startDestination, type Script } from '../support/destination';
import { spawnCli } from '../support/process';
import { freshNamespace, redisUrl } from '../support/redis';

export const numbers = (count: number) => Array.from({ length: count }, (_, index) => `${index + 1}`);
export const rowsCsv = (count: number) => `Row Number,Name\n${numbers(count).join(',Zoë\n')},Zoë\n`;
export const resultsOf = (stdout: string) => parse<Record<string, string>>(stdout, { columns: true });

export const limiter = (inputs: object = {}) => ({
  action_id: 'rate_limiter',
  inputs: { requests: '25', per: 'second', ...inputs },
});

/** A folder with a workflow file and a rows file, and a destination for them. */
export async function startJob(rows: number | string | Buffer, script?: Script) {
  const cwd = tempDir();
  const destination = await startDestination(script, { keepsConnections: false });
  const env: Record<string, string | undefined> = { REDIS_URL: redisUrl(), ROWGATE_NAMESPACE: freshNamespace() };
  const write = (name: string, content: string | Buffer) => writeFileSync(join(cwd, name), content);
  const call = (inputs: object = {}) => ({
    action_id: 'http_api_call',
    inputs: {
      method: 'POST',
      endpoint: `${destination.url}/rows`,
      body: [{ name: 'n', value: '{{input.row_number}}' }],
      ...inputs,
    },
  });
  const setSteps = (...steps: object[]) => write('workflow.json', JSON.stringify({ name: 'Test', steps }));
  const command = ['run', 'workflow.json', 'rows.csv'];
  const start = (...flags: string[]) => startCommand([...command, ...flags], { cwd, env });

  write('rows.csv', typeof rows === 'number' ? rowsCsv(rows) : rows);
  setSteps(limiter(), call());
  return {
    cwd,
    env,
    destination,
    write,
    call,
    setSteps,
    start,
    startOnTerminal: () => startCommand(command, { cwd, env, hasTerminal: true }),
    /** As `start`, in a process of its own: for signals, kills, and the Redis that rowgate starts itself. */
    spawn: (...flags: string[]) => spawnCli([...command, ...flags], { cwd, env }),
    run: (...flags: string[]) => start(...flags).exited,
    /** The row numbers that have arrived, in order. */
    sent: (): string[] => destination.calls.map((received) => received.json.n),
  };
}

export type Job = Awaited<ReturnType<typeof startJob>>;
