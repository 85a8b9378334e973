// One run of a sender against a guard, for the trials that share it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { startDestination } from './destination.mjs';
import { MEAN_TOKENS } from './guards.mjs';
import { SENDERS } from './senders.mjs';

/**
 * `phases` are the true limit's [{max, ms}] in turn. Gives the calls that arrived during them. `guarding` and `sending`
 * are what else the guard and the sender are told.
 */
export async function play({
  url,
  guard,
  contender,
  members = 3,
  seconds,
  typed,
  phases,
  untilStart,
  guarding,
  sending,
}) {
  const { origin, calls, begun, setMax } = await startDestination(guard, { max: phases[0].max, seconds, ...guarding });
  const lengthMs = phases.reduce((sum, { ms }) => sum + ms, 0);
  // Enough for one member to take half of the slots.
  const rows = Math.ceil((phases[0].max * lengthMs) / (seconds * 1000) / (typed.of ? MEAN_TOKENS : 1) / 2) + 20;
  const sender = await SENDERS[contender]({
    url,
    name: randomUUID(),
    origin,
    backlogs: Array(members).fill(rows),
    typed: { seconds, ...typed },
    ...sending,
  });
  await untilStart();
  await sender.start();
  await begun;
  for (const [index, { max, ms }] of phases.entries()) {
    if (index > 0) setMax(max);
    await sleep(ms);
  }
  await sender.stop();
  return calls.filter(({ at }) => at < lengthMs);
}

/** Of the calls from `from` on, during `phases`. */
export function figuresOf(calls, seconds, phases, from = 0) {
  const to = phases.reduce((end, { ms }) => end + ms, from);
  const allowed = phases.reduce((sum, { max, ms }) => sum + (max * ms) / (seconds * 1000), 0);
  const inside = calls.filter(({ at }) => at >= from && at < to);
  const accepted = inside.filter(({ isAccepted }) => isAccepted);
  return {
    'true limit used, %': (100 * accepted.reduce((sum, { amount }) => sum + amount, 0)) / allowed,
    'calls refused, %': (100 * (inside.length - accepted.length)) / inside.length,
    calls: inside.length,
  };
}

/** A case for each guard, limit and contender. A limit is [max, seconds]. */
export const casesOf = (guards, limits, { isLong = false } = {}) =>
  guards.flatMap((guard) =>
    limits.flatMap(([max, seconds]) =>
      ['rowgate', 'bottleneck'].map((contender) => ({
        label: `${guard}, ${max} per ${seconds} s, ${contender}`,
        ...{ guard, max, seconds, contender, isLong },
      })),
    ),
  );

/** A whole number of every case's windows. */
export const lengthMs = (isShort) => (isShort ? 10_000 : 50_000);
