/** Reads a guide, and does what it tells its reader to do. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { tempDir } from '../support/cleanup';
import { startCommand } from '../support/command';
import { startDestination, type Script } from '../support/destination';
import { freshNamespace, redisUrl } from '../support/redis';

export const DOCS = join(__dirname, '../../docs');

type Line = Record<string, string>;

export function readGuide(job: string) {
  const page = readFileSync(join(DOCS, 'guides', `${job}.md`), 'utf8');
  const blocks = (language: string) =>
    [...page.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm'))].map(([, block]) => block);
  const [header, , ...lines] = page.match(/^\|.*/gm)!.map((line) => line.slice(1, -1).split('|'));
  const table = lines.map((cells): Line =>
    Object.fromEntries(cells.map((cell, at) => [header[at].trim(), cell.trim()])),
  );
  return { page, excerpts: blocks('json'), commands: blocks('sh')[0], output: blocks('text')[0], table };
}

/** Copies the example's folder, and changes only the API's address, to that of a server which follows `script`. */
export async function followGuide(job: string, script: Script) {
  const guide = readGuide(job);
  const [cwd, api] = [tempDir(), await startDestination(script)];
  const read = (name: string) => readFileSync(join(cwd, name), 'utf8');
  const write = (name: string, text: string) => writeFileSync(join(cwd, name), text);
  const edit = (name: string, from: string | RegExp, to: string) => {
    expect(read(name)).toMatch(from);
    write(name, read(name).replace(from, to));
  };
  cpSync(join(DOCS, 'examples', job), cwd, { recursive: true });
  edit('workflow.json', /https:\/\/\w+\.example\.com/g, api.url);

  const [, variable, , secret, command] = /^export (\w+)=('?)(.+)\2\nrowgate (.+)\n$/.exec(guide.commands)!;
  const env: Line = { REDIS_URL: redisUrl(), ROWGATE_NAMESPACE: freshNamespace(), [variable]: secret };
  const start = (...flags: string[]) =>
    startCommand([...command.split(' '), ...flags], { cwd, env, hasTerminal: true });
  const run = (...flags: string[]) => start(...flags).exited;
  const results = () => parse<Line>(read('results.csv'), { columns: true, bom: true });

  return {
    ...guide,
    api,
    secret,
    setSecret: (value: string) => void (env[variable] = value),
    read,
    write,
    edit,
    start,
    run,
    results,
    status: () => startCommand(['status'], { cwd, env }).exited,
    tooFast: () => api.calls.filter(({ status }) => status === 429),
    /** Runs the command, and checks that it prints the guide's output and writes the guide's table. */
    async runAsShown(code: number) {
      expect(await run()).toMatchObject({ code, stderr: expect.stringContaining(guide.output) });
      expect(results()).toEqual(expect.arrayContaining(guide.table.map((line) => expect.objectContaining(line))));
    },
  };
}

/** So many lines of a rows file, counted from 1. */
export const linesOf = (count: number, line: (n: number) => string): string =>
  Array.from({ length: count }, (_, index) => `${line(index + 1)}\n`).join('');
