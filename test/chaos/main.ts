/** Puts rows through random faults, and judges what the destination saw. See docs/failures.md. */
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { paced, PER_SECOND, signedCall } from '../faults/rig';
import { closeScope } from '../support/cleanup';
import { spawnProgram } from '../support/process';
import { N_COLUMN, numberedRows, range } from '../support/server';
import { until } from '../support/wait';
import { check, type Run } from './checker';
import { PROCESSES, ROUND, startVictims, type Plan } from './faults';

const LONGEST_PAUSE_MS = 800;
/** The rows count as stuck if none finishes for this long once the faults are over. */
const STUCK_MS = 20_000;

function count(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
  return Number(text);
}

const options = new Command('npm run chaos --')
  .option('--seed <number>', 'picks the faults', count, 1)
  .option('--rows <number>', 'rows in all', count, 20_000)
  .option('--limiters <number>', `each at ${PER_SECOND} a second`, count, 6)
  .option('--faults <number>', 'faults in all', count, 100)
  .parse()
  .opts<Record<'seed' | 'rows' | 'limiters' | 'faults', number>>();

let draws = 0;
const random = () => createHash('sha256').update(`${options.seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;

function plan(): Plan[] {
  const kinds = range(Math.ceil(options.faults / ROUND.length)).flatMap(() =>
    ROUND.map((kind) => ({ kind, rank: random() })).sort((a, b) => a.rank - b.rank),
  );
  return kinds.slice(0, options.faults).map(({ kind }) => ({ kind, target: random(), size: random() }));
}

async function run(): Promise<{ run: Run; problems: string[] }> {
  const lanes = options.limiters;
  const rowsPerLane = Math.ceil(options.rows / lanes);
  const destination = spawnProgram(process.execPath, [join(__dirname, 'destination.js')]);
  const [url] = await until(() => /^http.*(?=\n)/.exec(destination.output.stdout), 'the destination');
  const { servers, faults, inflict, thawed } = await startVictims((target, status, count) => {
    destination.stdin.write(`${JSON.stringify({ lane: Math.floor(target * lanes), status, count })}\n`);
  });

  const sheetIds: string[] = [];
  for (const lane of range(lanes)) {
    const steps = [paced(), signedCall(`${url}/${lane}`)];
    const sheet = await servers[lane % PROCESSES].api.build({ columns: [N_COLUMN], steps });
    await sheet.addRows(numberedRows(rowsPerLane), 'none');
    sheetIds.push(sheet.id);
  }
  for (const id of sheetIds) await servers[0].api.sheet(id).post('/run-all');
  for (const fault of plan()) {
    await sleep(random() * LONGEST_PAUSE_MS);
    await inflict(fault);
  }
  await thawed();

  async function completed(): Promise<number> {
    const summaries = await Promise.all(sheetIds.map((id) => servers[0].api.sheet(id).get('/summary')));
    return summaries.reduce((sum, { rows }) => sum + rows.complete, 0);
  }
  let done = 0;
  for (let movedAt = performance.now(); done < lanes * rowsPerLane && performance.now() - movedAt < STUCK_MS;) {
    await sleep(500);
    const now = await completed().catch(() => done);
    if (now > done) [done, movedAt] = [now, performance.now()];
  }

  destination.stdin.end();
  const calls: Run['calls'] = JSON.parse((await destination.exited).stdout.split('\n')[1]);
  const ended = servers.filter((server) => !server.isRunning());
  const problems = ended.map(({ name, output }) => `crash: ${name} ended by itself: ${output.stderr.slice(-2000)}`);
  if (done < lanes * rowsPerLane) problems.push(`stuck: ${lanes * rowsPerLane - done} rows did not complete`);
  const late = faults.filter(({ fromMs }) => !calls.some(({ atMs }) => atMs > fromMs));
  if (late.length > 0) problems.push(`idle: ${late.length} faults came after the last call; give more --rows`);
  return { run: { lanes, rowsPerLane, perSecond: PER_SECOND, calls, faults }, problems };
}

function report({ run, problems: seen }: { run: Run; problems: string[] }): void {
  const found = check(run);
  const problems = [...seen, ...found.problems];
  const { calls, faults } = run;
  const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
  const kinds = [...new Set(ROUND)].map((name) => `${name}: ${faults.filter(({ kind }) => kind === name).length}`);
  const spans = calls.map(({ atMs, earliestMs }) => atMs - earliestMs).sort((a, b) => a - b);
  const refused = calls.filter(({ status }) => status !== 200).length;
  const { takeOversMs } = found;
  const takeOver = takeOversMs.length > 0 ? `${seconds(Math.max(...takeOversMs))}, of ${takeOversMs.length}` : 'none';
  console.log(
    [
      `Rows               ${run.lanes * run.rowsPerLane}, in ${seconds(performance.now())}`,
      `Faults             ${faults.length} (${kinds.join(', ')})`,
      `Calls              ${calls.length}; ${refused} refused, ${found.repeats} repeated`,
      `Fullest second     ${found.fullestSecond} calls on one lane; ${PER_SECOND + 1} are allowed`,
      `Arrival times      99% known to within ${Math.ceil(spans[Math.floor(spans.length * 0.99)])} ms`,
      `Longest stall      ${seconds(found.longestStallMs)}, with faults on top of each other`,
      `Longest take-over  ${takeOver} with no other fault meanwhile`,
    ].join('\n'),
  );
  if (problems.length === 0) return console.log('Passed: no row lost or stuck, no burst, no unexplained repeat.');
  const logPath = join(__dirname, `seed-${options.seed}.json`);
  writeFileSync(logPath, JSON.stringify(run));
  console.log(`Failed, with ${problems.length} problems. The log is ${logPath}\n${problems.slice(0, 20).join('\n')}`);
  process.exitCode = 1;
}

// The processes lead groups of their own, so Ctrl-C does not reach them.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void closeScope().finally(() => process.exit(1)));

console.log(`Seed ${options.seed}: ${PROCESSES} processes, ${options.limiters} limiters at ${PER_SECOND} a second`);
void run().finally(closeScope).then(report);
