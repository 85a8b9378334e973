// npm run bench -- [trial...] [--rounds 3] [--only <pattern for a case's label>] [--aof everysec|always]
//   [--plot <file.svg>] [--short] [--seconds <how long call-cost, idle and exact-number measure>] [--beside <folder of another built checkout>]
// Runs rowgate and its peers in turn on one Redis, and prints each figure's median with its range.
import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { cpus, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { median } from './measure.mjs';
import { plotGaps } from './plot.mjs';

/** These wait far more than they work, so their cases run side by side. */
const SLOW_TRIALS = ['true-limit', 'too-high', 'halving', 'tokens', 'shares', 'blame', 'customers'];
const isSideBySide = (name) => SLOW_TRIALS.includes(name) || name === 'exact-number';
const GROUPS = {
  shared: [...SLOW_TRIALS, 'day-rule', 'idle-keys'],
  callers: ['callers-rate', 'callers-delay', 'callers-waiting', 'proxy-stream'],
  limiters: ['exact-number', 'pace', 'http', 'submit', 'throttle', 'flood'],
  outreach: ['zones'],
  credentials: ['renewals'],
  batches: ['batch-rows', 'batch-halving', 'batch-sizes'],
  costs: ['call-cost', 'idle', 'release-cost', 'row-cost', 'first-call'],
  sheets: ['backlog', 'search', 'workbook'],
};
const TRIALS = Object.values(GROUPS).flat();
/** These use only what every release has, so --beside can run them on another build. */
const COMPARED = [...GROUPS.limiters, ...GROUPS.costs, 'backlog'];
/** The others take minutes, or measure what noise does not move, and run one round. */
const REPEATED = ['callers-rate', 'callers-delay', 'pace', 'http', 'throttle', 'flood', ...GROUPS.costs];
const TRIAL_WITHIN_MS = 10 * 60_000;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string' },
    short: { type: 'boolean', default: false },
    seconds: { type: 'string' },
    beside: { type: 'string' },
    only: { type: 'string', default: '' },
    aof: { type: 'string' },
    plot: { type: 'string' },
  },
});

const askedMs = options.seconds && 1000 * options.seconds;

async function startRedis() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const cwd = mkdtempSync(join(tmpdir(), 'rowgate-bench-'));
  const disk = options.aof ? { appendonly: 'yes', appendfsync: options.aof } : { appendonly: 'no' };
  const settings = { bind: '127.0.0.1', port, save: '', ...disk };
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

async function runCase({ build, ...settings }) {
  const child = fork(new URL('trial.mjs', import.meta.url), [JSON.stringify(settings)], {
    execArgv: ['--no-warnings'],
    env: { ...process.env, BENCH_BUILD: build },
    // Plain JSON has no NaN.
    serialization: 'advanced',
    timeout: TRIAL_WITHIN_MS,
  });
  let figures;
  child.on('message', (message) => (figures = message));
  await once(child, 'close');
  if (!figures) throw new Error(`${settings.name}, ${settings.label}: the trial failed.`);
  return figures;
}

function summary(values) {
  const missing = values.filter(Number.isNaN).length;
  if (missing > 0) return missing === values.length ? 'never' : `never in ${missing} of ${values.length} rounds`;
  const digits = (value) => ({ maximumFractionDigits: Math.abs(value) < 10 ? 2 : Math.abs(value) < 200 ? 1 : 0 });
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

/** A trial's cases. With --beside, each of rowgate's is followed by the same case on the other build. */
async function casesOf(name) {
  const { cases } = await import(`./trials/${name}.mjs`);
  return cases
    .flatMap((one) => {
      const isCompared = options.beside && COMPARED.includes(name) && (one.contender ?? 'rowgate') === 'rowgate';
      return isCompared ? [one, { ...one, label: `${one.label}, other build`, build: resolve(options.beside) }] : [one];
    })
    .filter(({ label }) => new RegExp(options.only).test(label))
    .map((settings) => ({ settings: { name, isShort: options.short, askedMs, ...settings }, rounds: [] }));
}

/** One contender after the other, so that neither's work makes the other's calls late. */
async function runSideBySide(cases, url) {
  const senderOf = ({ settings }) => settings.build ?? settings.contender;
  for (const label of new Set(cases.map(senderOf))) {
    const own = cases.filter((one) => senderOf(one) === label);
    const { build } = own[0].settings;
    const all = await runCase({ name: 'side-by-side', label, build, url, cases: own.map((one) => one.settings) });
    own.forEach((one, index) => one.rounds.push(all[index]));
  }
}

async function runTrials(names, url) {
  const cases = (await Promise.all(names.map(casesOf))).flat();
  const rounds = Number(options.rounds ?? (REPEATED.includes(names[0]) && !options.short ? 3 : 1));
  // Round by round, so that a noisy minute hits every contender alike.
  for (let round = 0; round < rounds; round++) {
    if (isSideBySide(names[0])) {
      await runSideBySide(cases, url);
    } else {
      for (const one of cases) one.rounds.push(await runCase({ ...one.settings, url }));
    }
  }
  for (const name of names) {
    const results = cases
      .filter(({ settings }) => settings.name === name)
      .map((one) => [one.settings.label, one.rounds]);
    if (results.length > 0) console.log(`${table(name, new Map(results))}\n`);
    if (name === 'pace' && options.plot) {
      const plotted = results.filter(([label]) => /^(1|400) x \w+$/.test(label));
      writeFileSync(options.plot, plotGaps(plotted.map(([label, all]) => [label, all.flatMap(({ gaps }) => gaps)])));
    }
  }
}

const asked = positionals.flatMap((name) => GROUPS[name] ?? name);
const unknown = asked.find((name) => !TRIALS.includes(name));
if (unknown)
  throw new Error(`There is no trial "${unknown}". Choose from: ${[...Object.keys(GROUPS), ...TRIALS].join(', ')}.`);
const chosen = TRIALS.filter((name) => asked.length === 0 || asked.includes(name));

const { url, version } = await startRedis();
console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.version}, Redis ${version}\n`);
if (options.short) console.log('A short run only shows that the trials work. Do not quote its figures.\n');
const slow = chosen.filter((name) => SLOW_TRIALS.includes(name));
for (const name of chosen) if (!slow.includes(name)) await runTrials([name], url);
if (slow.length > 0) await runTrials(slow, url);
process.exit(0);
