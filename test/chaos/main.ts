/** Puts rows through random faults, and judges what the destination saw. See docs/failures.md. */
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { PER_SECOND } from '../faults/rig';
import { closeScope } from '../support/cleanup';
import { spawnProgram } from '../support/process';
import { range } from '../support/server';
import { until } from '../support/wait';
import { check, tookEffect, type Run, type Stop } from './checker';
import { EDITS, patientSender, stopAndRunAgain } from './edits';
import { PROCESS_FAULTS, PROCESSES, startVictims, type Plan } from './faults';
import { startWorkflows } from './workflows';

const LANE_FAULTS = ['429', '503', '502', 'edit', 'edit', 'stop'];
/** Each round is shuffled, so even a short run meets every kind. */
const ROUND = [...PROCESS_FAULTS, ...LANE_FAULTS];
const LONGEST_PAUSE_MS = 800;
/** The rows count as stuck if none finishes for this long once the faults are over. */
const STUCK_MS = 20_000;

function count(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
  return Number(text);
}

const options = new Command('npm run chaos --')
  .option('--seed <number>', 'picks the faults', count, 1)
  .option('--rows <number>', 'rows in all', count, 30_000)
  .option('--limiters <number>', `each at ${PER_SECOND} a second`, count, 6)
  .option('--members <number>', 'more limiters, which draw on one shared limit', count, 3)
  .option('--faults <number>', 'faults in all', count, 90)
  .addOption(new Option('--kinds <kinds...>', 'only these faults').choices([...new Set(ROUND)]).default(ROUND, 'all'))
  .parse()
  .opts<Record<'seed' | 'rows' | 'limiters' | 'members' | 'faults', number> & { kinds: string[] }>();

let draws = 0;
const random = () => createHash('sha256').update(`${options.seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;

function plan(): Plan[] {
  const kinds = range(Math.ceil(options.faults / options.kinds.length)).flatMap(() =>
    options.kinds.map((kind) => ({ kind, rank: random() })).sort((a, b) => a.rank - b.rank),
  );
  return kinds.slice(0, options.faults).map(({ kind }) => ({ kind, target: random(), size: random() }));
}

async function run(): Promise<{ run: Run; problems: string[] }> {
  const destination = spawnProgram(process.execPath, [join(__dirname, 'destination.js')]);
  const [url] = await until(() => /^http.*(?=\n)/.exec(destination.output.stdout), 'the destination');
  const { servers, faults, inflict, during, awake, thawed } = await startVictims();
  const { sheetIds, rowCounts, ceilings, batchLane } = await startWorkflows(servers[0].api, url, options);
  const rowCount = rowCounts.reduce((a, b) => a + b);
  const stops: Stop[] = [];

  /** These befall one lane, and excuse no repeat. */
  async function strikeLane({ kind, target, size }: Plan) {
    const lane = Math.floor(target * sheetIds.length);
    const [send, forMs] = [patientSender(awake, sheetIds[lane]), 600 + size * 1200];
    // Each 502 in a row doubles a back-off that starts at 5 s.
    const count = Math.ceil(size * (kind === '502' ? 2 : 4));
    if (kind === 'edit') await EDITS[edits++ % EDITS.length](send, forMs);
    else if (kind === 'stop') stops.push({ lane, ...(await stopAndRunAgain(send, forMs)) });
    else destination.stdin.write(`${JSON.stringify({ lane, status: Number(kind), count })}\n`);
  }

  let edits = 0;
  for (const fault of plan()) {
    await sleep(random() * LONGEST_PAUSE_MS);
    await (LANE_FAULTS.includes(fault.kind) ? during(fault.kind, [], 0, () => strikeLane(fault)) : inflict(fault));
  }
  await thawed();

  async function finished(): Promise<number> {
    const summaries = await Promise.all(sheetIds.map((id) => servers[0].api.sheet(id).get('/summary')));
    return summaries.reduce((sum, { rows }) => sum + rows.complete + rows.has_failures, 0);
  }
  let done = 0;
  for (let movedAt = performance.now(); done < rowCount && performance.now() - movedAt < STUCK_MS;) {
    await sleep(500);
    const now = await finished().catch(() => done);
    if (now > done) [done, movedAt] = [now, performance.now()];
  }

  // The advised way to mend failures must send none of these rows again.
  const failed: Run['failed'] = [];
  let resent = 0;
  for (const [lane, id] of sheetIds.entries()) {
    const send = patientSender(awake, id);
    const status_filters = [{ action_instance_id: 'http_api_call_1', is: ['failed'] }];
    const { rows } = await send('POST', '/rows/list', { status_filters, page_size: 200 });
    for (const { inputs, cells } of rows) failed.push({ lane, n: inputs.n, error: cells.http_api_call_1.error });
    resent += (await send('POST', '/run-failed')).rows_queued;
  }

  destination.stdin.end();
  const calls: Run['calls'] = JSON.parse((await destination.exited).stdout.split('\n')[1]);
  const ended = servers.filter((server) => !server.isRunning());
  const problems = ended.map(({ name, output }) => `crash: ${name} ended by itself: ${output.stderr.slice(-2000)}`);
  if (done < rowCount) problems.push(`stuck: ${rowCount - done} rows did not finish`);
  if (resent > 0) problems.push(`repeat: run-failed started ${resent} rows again`);
  const late = faults.filter(({ fromMs }) => !calls.some(({ atMs }) => atMs > fromMs));
  if (late.length > 0) problems.push(`idle: ${late.length} faults came after the last call; give more --rows`);
  return { run: { rowCounts, batchLane, ceilings, stops, calls, faults, failed }, problems };
}

/** One line for the ceilings that are alike. */
function describeCeilings(ceilings: Run['ceilings'], fullest: number[]): string[] {
  const most = new Map<string, number>();
  ceilings.forEach(({ name, allowed, windowMs }, index) => {
    const text = `calls in ${windowMs / 1000} s for ${name}; ${allowed} are allowed`;
    most.set(text, Math.max(most.get(text) ?? 0, fullest[index]));
  });
  return [...most].map(([text, count]) => `Fullest window     ${count} ${text}`);
}

function report({ run, problems: seen }: { run: Run; problems: string[] }): void {
  const found = check(run);
  const problems = [...seen, ...found.problems];
  const { faults } = run;
  const calls = run.calls.filter(({ place }) => !place);
  const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
  const kinds = [...new Set(options.kinds)].map(
    (name) => `${name}: ${faults.filter(({ kind }) => kind === name).length}`,
  );
  const spans = calls.map(({ atMs, earliestMs }) => atMs - earliestMs).sort((a, b) => a - b);
  const refused = calls.filter((call) => !tookEffect(call)).length;
  const { takeOversMs } = found;
  const takeOver = takeOversMs.length > 0 ? `${seconds(Math.max(...takeOversMs))}, of ${takeOversMs.length}` : 'none';
  console.log(
    [
      `Rows               ${run.rowCounts.reduce((a, b) => a + b)}, in ${seconds(performance.now())}`,
      `Faults             ${faults.filter(({ kind }) => ROUND.includes(kind)).length} (${kinds.join(', ')})`,
      `Calls              ${calls.length}; ${refused} refused, ${found.repeats} repeated`,
      `Acted, then 502    calls: ${calls.filter(({ status }) => status === 502).length}; rows that failed as outcome_unknown: ${run.failed.length}`,
      ...describeCeilings(run.ceilings, found.fullest),
      `Arrival times      99% known to within ${Math.ceil(spans[Math.floor(spans.length * 0.99)])} ms`,
      `Longest stall      ${seconds(found.longestStallMs)}, with faults on top of each other`,
      `Longest take-over  ${takeOver} with no other fault meanwhile`,
    ].join('\n'),
  );
  if (problems.length === 0)
    return console.log('Passed: no row lost or stuck, no burst, no unexplained repeat, no call after a stop.');
  const logPath = join(__dirname, `seed-${options.seed}.json`);
  writeFileSync(logPath, JSON.stringify(run));
  console.log(`Failed, with ${problems.length} problems. The log is ${logPath}\n${problems.slice(0, 20).join('\n')}`);
  process.exitCode = 1;
}

// The processes lead groups of their own, so Ctrl-C does not reach them.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => void closeScope().finally(() => process.exit(1)));

console.log(
  `Seed ${options.seed}: ${PROCESSES} processes, ${options.limiters} limiters at ${PER_SECOND} a second, ${options.members} under a shared limit`,
);
void run().finally(closeScope).then(report);
