// npm run bench -- [trial...] [--rounds 3] [--only <text of a case's label>] [--aof] [--plot <file.svg>]
// Runs rowgate and its peers in turn on one Redis, and prints each figure's median with its range.
import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { median } from './measure.mjs';
import { plotGaps } from './plot.mjs';

const TRIALS = ['pace', 'http', 'submit', 'throttle', 'flood', 'backlog'];
const TRIAL_WITHIN_MS = 10 * 60_000;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    only: { type: 'string', default: '' },
    aof: { type: 'boolean', default: false },
    plot: { type: 'string' },
  },
});

async function startRedis() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const cwd = mkdtempSync(join(tmpdir(), 'rowgate-bench-'));
  const settings = { bind: '127.0.0.1', port, save: '', appendonly: options.aof ? 'yes' : 'no' };
  const args = Object.entries({ ...settings, 'slowlog-log-slower-than': 5000, 'slowlog-max-len': 10_000 });
  const child = spawn(
    'redis-server',
    args.flatMap(([name, value]) => [`--${name}`, String(value)]),
    { cwd },
  );
  process.on('SIGINT', () => process.exit(130));
  process.on('exit', () => {
    child.kill('SIGKILL');
    rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
  });
  let output = '';
  while (!/ready to accept/i.test(output)) output += (await once(child.stdout, 'data'))[0];
  child.stdout.resume();
  return { url: `redis://127.0.0.1:${port}`, version: /version=([\d.]+)/.exec(output)[1] };
}

async function runCase(settings) {
  const child = fork(new URL('trial.mjs', import.meta.url), [JSON.stringify(settings)], {
    execArgv: ['--no-warnings'],
    timeout: TRIAL_WITHIN_MS,
  });
  let figures;
  child.on('message', (message) => (figures = message));
  await once(child, 'close');
  if (!figures) throw new Error(`${settings.name}, ${settings.label}: the trial failed.`);
  return figures;
}

function summary(values) {
  const digits = (value) => ({ maximumFractionDigits: Math.abs(value) < 200 ? 1 : 0 });
  const [middle, low, high] = [median(values), Math.min(...values), Math.max(...values)].map((value) =>
    value.toLocaleString('en', digits(value)),
  );
  return low === high ? middle : `${middle} (${low}–${high})`;
}

function table(name, results) {
  const columns = Object.keys([...results.values()][0][0]).filter((column) => column !== 'gaps');
  const lines = [...results].map(([label, rounds]) => [
    label,
    ...columns.map((column) => summary(rounds.map((figures) => figures[column]))),
  ]);
  const head = [name, ...columns];
  return [head, head.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

const { url, version } = await startRedis();
console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.version}, Redis ${version}\n`);
for (const name of positionals.length > 0 ? positionals : TRIALS) {
  const cases = (await import(`./trials/${name}.mjs`)).cases.filter(({ label }) => label.includes(options.only));
  const results = new Map(cases.map(({ label }) => [label, []]));
  // Round by round, so that a noisy minute hits every contender alike.
  for (let round = 0; round < Number(options.rounds); round++) {
    for (const settings of cases) results.get(settings.label).push(await runCase({ name, url, ...settings }));
  }
  if (cases.length > 0) console.log(`${table(name, results)}\n`);
  if (name === 'pace' && options.plot) {
    const plotted = [...results].filter(([label]) => /^(1|400) x/.test(label));
    writeFileSync(
      options.plot,
      plotGaps(plotted.map(([label, rounds]) => [label, rounds.flatMap(({ gaps }) => gaps)])),
    );
  }
}
process.exit(0);
