// A limit of tokens. Costs vary thirtyfold, and are known only from replies that take seconds.
import { casesOf, figuresOf, play } from '../guarded/play.mjs';

/** Two windows: one that begins with no cost known, and one that does not. */
const LENGTH_MS = 120_000;
const SHORT_LENGTH_MS = 10_000;

export const cases = casesOf(['flexible'], [[600_000, 60]], { isLong: true });

export async function run({ max, isShort, ...settings }) {
  const phases = [{ max, ms: isShort ? SHORT_LENGTH_MS : LENGTH_MS }];
  return figuresOf(await play({ ...settings, typed: { max, of: 'tokens' }, phases }), settings.seconds, phases);
}
