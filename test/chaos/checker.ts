/** Judges a chaos run from the destination's log and the list of faults. */
import { judgePace, longestStall, type Arrival } from '../support/arrivals';

export interface LoggedCall extends Arrival {
  lane: number;
  n: number;
  /** A batch is logged once for each of its rows, with that row's place in it. */
  place?: number;
  key: string;
  process: string;
  status: number;
  answeredAtMs: number;
}

export interface Fault {
  kind: string;
  /** The processes that it could part from their calls in flight. */
  processes: string[];
  fromMs: number;
  toMs: number;
}

/** The most calls that these lanes together may make in any window. */
export interface Ceiling {
  name: string;
  lanes: number[];
  allowed: number;
  windowMs: number;
}

/** From the answer to a stop until the request that ran the rows again. */
export interface Stop {
  lane: number;
  fromMs: number;
  toMs: number;
}

export interface Run {
  /** By lane. */
  rowCounts: number[];
  batchLane?: number;
  ceilings: Ceiling[];
  stops: Stop[];
  calls: LoggedCall[];
  faults: Fault[];
  /** The rows that rowgate ended as failed. */
  failed: { lane: number; n: number; error: string }[];
}

/** The destination acts before it answers 502. */
export const tookEffect = ({ status }: LoggedCall) => status === 200 || status === 502;

/** The time allowed for a call that has started to reach the destination. */
export const LEAVE_MS = 250;
/** A call is in flight until its answer is saved, which the destination cannot see. This is the time allowed for it. */
export const SAVE_MS = 500;

function wasInFlightAt(call: LoggedCall, fault: Fault): boolean {
  const overlaps = call.earliestMs <= fault.toMs && fault.fromMs <= call.answeredAtMs + SAVE_MS;
  return overlaps && fault.processes.includes(call.process);
}

/** A process that froze while it wrote a call finishes it at the thaw, after another process has sent the repeat. */
function wasOvertaken(late: LoggedCall, repeat: LoggedCall, { kind, processes, fromMs, toMs }: Fault): boolean {
  const cameMeanwhile = repeat.atMs > fromMs && repeat.earliestMs < toMs;
  const cameAtThaw = processes.includes(late.process) && late.earliestMs <= toMs + SAVE_MS;
  return kind === 'freeze' && cameMeanwhile && cameAtThaw;
}

/** A batch that may have arrived is not sent in another shape, so its rows can fail with no call that took effect. */
const PARTED = /^outcome_unknown: this row was in a batch/;

/** Rows that were refused join other batches. Once a row has taken effect, only a Redis that forgot may regroup it. */
function keysOfBatched(calls: LoggedCall[], faults: Fault[]): string[] {
  const first = calls.find(tookEffect);
  if (!first || faults.some((fault) => fault.kind === 'restore' && wasInFlightAt(first, fault))) return [];
  return calls.slice(calls.indexOf(first)).map(({ key }) => key);
}

function checkRow(name: string, calls: LoggedCall[], faults: Fault[], isBatched: boolean, error?: string) {
  const problems: string[] = [];
  const wasAnswered = (status: number) => calls.some((call) => call.status === status);
  const wasParted = isBatched && PARTED.test(error ?? '');
  if (!calls.some(tookEffect) && !wasParted) problems.push(`lost: ${name} was never accepted`);
  else if (error === undefined && !wasAnswered(200)) problems.push(`untrue: ${name} got only a 502, and did not fail`);
  if (error !== undefined && !wasParted && !(wasAnswered(502) && error.startsWith('outcome_unknown')))
    problems.push(`untrue: ${name} failed with ${error}`);
  const keys = isBatched ? keysOfBatched(calls, faults) : calls.map((call) => call.key);
  if (new Set(keys).size > 1) problems.push(`key: ${name} changed its Idempotency-Key`);
  // A call that was refused is meant to be made again.
  const repeated = calls.slice(0, -1).filter(tookEffect);
  for (const call of repeated) {
    const next = calls[calls.indexOf(call) + 1];
    if (faults.some((fault) => wasInFlightAt(call, fault) || wasOvertaken(next, call, fault))) continue;
    problems.push(`repeat: ${name} came again, but no fault hit ${call.process} while it was in flight`);
  }
  return { problems, repeats: repeated.length };
}

/**
 * A restore makes Redis forget the calls since its snapshot, so later calls cannot be held to them. Gives each set of
 * calls that Redis knew of at one time.
 */
function asRedisKnew(calls: LoggedCall[], faults: Fault[]): LoggedCall[][] {
  const sets: LoggedCall[][] = [];
  for (const { fromMs, toMs } of faults.filter(({ kind }) => kind === 'restore')) {
    sets.push(calls.filter(({ atMs }) => atMs <= toMs));
    calls = calls.filter(({ atMs }) => atMs < fromMs || atMs > toMs);
  }
  return [...sets, calls];
}

function checkCeiling({ name, lanes, allowed, windowMs }: Ceiling, { calls, faults }: Run) {
  const own = calls.filter(({ lane, place }) => lanes.includes(lane) && !place);
  // An even pace needs no memory, so a restore excuses nothing within a second.
  const sets = windowMs > 1000 ? asRedisKnew(own, faults) : [own];
  const judged = sets.map((set) => judgePace(set, allowed, windowMs));
  const problem = judged.find(({ problem }) => problem)?.problem;
  return {
    problems: problem ? [`${problem} (${name}: lane ${lanes.join(', ')})`] : [],
    fullest: Math.max(...judged.map(({ fullest }) => fullest)),
  };
}

/** A call that had started when the stop was answered still arrives: soon, or when its process thaws. */
function checkStop({ lane, fromMs, toMs }: Stop, { calls, faults }: Run): string[] {
  const wasFrozen = (call: LoggedCall) =>
    faults.some(
      (fault) =>
        fault.kind === 'freeze' &&
        fault.processes.includes(call.process) &&
        fault.fromMs <= fromMs + LEAVE_MS &&
        call.earliestMs <= fault.toMs + LEAVE_MS,
    );
  return calls
    .filter((call) => call.lane === lane && call.earliestMs > fromMs + LEAVE_MS && call.atMs < toMs && !wasFrozen(call))
    .map(({ n, atMs }) => `stop: row ${n} of lane ${lane} came ${Math.round(atMs - fromMs)} ms after a stop`);
}

export function check(run: Run) {
  const { rowCounts, ceilings, stops, calls, faults } = run;
  const found = { problems: [] as string[], repeats: 0, longestStallMs: 0, takeOversMs: [] as number[] };
  for (const [lane, rowCount] of rowCounts.entries()) {
    const own = calls.filter((call) => call.lane === lane).sort((a, b) => a.atMs - b.atMs);
    const byRow = Array.from({ length: rowCount }, (): LoggedCall[] => []);
    for (const call of own) byRow[call.n].push(call);
    byRow.forEach((rowCalls, n) => {
      const error = run.failed.find((row) => row.lane === lane && row.n === n)?.error;
      const { problems, repeats } = checkRow(
        `row ${n} of lane ${lane}`,
        rowCalls,
        faults,
        lane === run.batchLane,
        error,
      );
      found.problems.push(...problems);
      found.repeats += repeats;
    });
    found.longestStallMs = Math.max(found.longestStallMs, longestStall(own).ms);
    found.takeOversMs.push(...takeOvers(own, faults));
  }
  const judged = ceilings.map((ceiling) => checkCeiling(ceiling, run));
  found.problems.push(...judged.flatMap(({ problems }) => problems), ...stops.flatMap((stop) => checkStop(stop, run)));
  return { ...found, fullest: judged.map(({ fullest }) => fullest) };
}

/** How long a lane stood still after its owner was killed, in the cases where no other fault came meanwhile. */
function takeOvers(calls: LoggedCall[], faults: Fault[]): number[] {
  return calls.slice(1).flatMap((next, index) => {
    const last = calls[index];
    if (next.process === last.process) return [];
    const [only, ...others] = faults.filter(({ fromMs, toMs }) => fromMs < next.atMs && toMs > last.earliestMs);
    const isTakeOver = only?.kind === 'kill' && only.processes.includes(last.process) && others.length === 0;
    return isTakeOver ? [next.atMs - last.atMs] : [];
  });
}
