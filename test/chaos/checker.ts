/** Judges a chaos run from the destination's log and the list of faults. */
import { fullestArrivals, longestStall, type Arrival } from '../support/arrivals';

export interface LoggedCall extends Arrival {
  lane: number;
  n: number;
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

export interface Run {
  lanes: number;
  rowsPerLane: number;
  perSecond: number;
  calls: LoggedCall[];
  faults: Fault[];
}

/** A call is in flight until its answer is saved, which the destination cannot see. This is the time allowed for it. */
export const SAVE_MS = 500;

function wasInFlightAt(call: LoggedCall, fault: Fault): boolean {
  const overlaps = call.earliestMs <= fault.toMs && fault.fromMs <= call.answeredAtMs + SAVE_MS;
  return overlaps && fault.processes.includes(call.process);
}

function checkRow(name: string, calls: LoggedCall[], faults: Fault[]) {
  const problems: string[] = [];
  const accepted = calls.filter((call) => call.status === 200);
  if (accepted.length === 0) problems.push(`lost: ${name} was never accepted`);
  if (new Set(calls.map((call) => call.key)).size > 1) problems.push(`key: ${name} changed its Idempotency-Key`);
  // A call that was refused is meant to be made again. Of the accepted ones, all but one need a fault.
  const unexplained = accepted.filter((call) => !faults.some((fault) => wasInFlightAt(call, fault)));
  const last = calls.at(-1);
  // A process that froze in the middle of writing a call sends it after the repeat.
  const isLateOriginal = last && faults.some((fault) => fault.kind === 'freeze' && cameAtThaw(last, fault));
  for (const call of unexplained.slice(0, isLateOriginal ? -1 : undefined)) {
    if (call !== last) problems.push(`repeat: ${name} came again, but no fault hit ${call.process} meanwhile`);
  }
  return { problems, repeats: Math.max(accepted.length - 1, 0) };
}

function cameAtThaw(call: LoggedCall, { processes, toMs }: Fault): boolean {
  return processes.includes(call.process) && call.atMs >= toMs - 1 && call.earliestMs <= toMs + SAVE_MS;
}

export function check({ lanes, rowsPerLane, perSecond, calls, faults }: Run) {
  const found = { problems: [] as string[], repeats: 0, fullestSecond: 0, longestStallMs: 0 };
  const takeOversMs: number[] = [];
  for (let lane = 0; lane < lanes; lane++) {
    const own = calls.filter((call) => call.lane === lane).sort((a, b) => a.atMs - b.atMs);
    const byRow = Array.from({ length: rowsPerLane }, (): LoggedCall[] => []);
    for (const call of own) byRow[call.n].push(call);
    byRow.forEach((rowCalls, n) => {
      const { problems, repeats } = checkRow(`row ${n} of lane ${lane}`, rowCalls, faults);
      found.problems.push(...problems);
      found.repeats += repeats;
    });

    const fullest = fullestArrivals(own, 1000);
    if (fullest.length > perSecond + 1) {
      found.problems.push(`burst: lane ${lane} got ${fullest.length} calls in a second from row ${fullest[0].n} on`);
    }
    found.fullestSecond = Math.max(found.fullestSecond, fullest.length);
    found.longestStallMs = Math.max(found.longestStallMs, longestStall(own).ms);
    takeOversMs.push(...takeOvers(own, faults));
  }
  return { ...found, takeOversMs };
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
