// The destination's true number, typed into a plain limiter. Together the cases make under 70 calls a second, so all
// run at once.
import { setTimeout as sleep } from 'node:timers/promises';
import { figuresOf, play } from '../guarded/play.mjs';

/** Two windows of the slowest case. In less than one, its guard has no reason to refuse. */
const LENGTH_MS = 120_000;
const SHORT_LENGTH_MS = 5000;
/** Cases that began together would send together every second, and make each other late. */
const STAGGER_MS = 107;

export const cases = ['express', 'nginx']
  .flatMap((guard) =>
    [
      [1, 1],
      [3, 1],
      [8, 1],
      [20, 1],
      [100, 60],
    ].map(([max, seconds]) => ({ label: `${guard}, ${max} per ${seconds} s`, guard, max, seconds })),
  )
  .map((one, index) => ({ ...one, contender: 'rowgate', isLong: true, startsAfterMs: index * STAGGER_MS }));

export async function run({ max, isShort, askedMs, startsAfterMs, untilStart, ...settings }) {
  const phases = [{ max, ms: askedMs ?? (isShort ? SHORT_LENGTH_MS : LENGTH_MS) }];
  const untilOwnStart = () => untilStart().then(() => sleep(startsAfterMs));
  const calls = await play({ ...settings, contender: 'plain', typed: { max }, phases, untilStart: untilOwnStart });
  return {
    ...figuresOf(calls, settings.seconds, phases),
    refused: calls.filter(({ isAccepted }) => !isAccepted).length,
  };
}
