// A healthy member, beside one whose only row, or whose every row, always gets a 429.
import { accept } from '../guarded/guards.mjs';
import { casesOf, figuresOf, play } from '../guarded/play.mjs';

const LENGTH_MS = 60_000;
const SHORT_LENGTH_MS = 10_000;

export const cases = ['row', 'endpoint'].flatMap((culprit) =>
  [undefined, 1].flatMap((retryAfter) =>
    casesOf(['express'], [[10, 1]]).map((one) => ({
      ...{ ...one, culprit, retryAfter },
      label: `one ${culprit}, ${retryAfter ? `Retry-After: ${retryAfter}` : 'no wait stated'}, ${one.contender}`,
    })),
  ),
);

export async function run({ max, isShort, culprit, retryAfter, ...settings }) {
  const ms = isShort ? SHORT_LENGTH_MS : LENGTH_MS;
  const rows = (max * ms) / 1000 + 20;
  const refuse = (response) => response.set(retryAfter ? { 'Retry-After': retryAfter } : {}).sendStatus(429);
  const calls = await play({
    ...settings,
    typed: { max },
    phases: [{ max, ms }],
    guarding: { answer: (request, response) => (request.path === '/1' ? refuse(response) : accept(request, response)) },
    sending: { backlogs: [culprit === 'row' ? 1 : rows, rows] },
  });
  const healthy = calls.filter(({ member }) => member === '2');
  const whole = figuresOf(healthy, settings.seconds, [{ max, ms }]);
  const late = figuresOf(healthy, settings.seconds, [{ max, ms: ms / 2 }], ms / 2);
  return {
    'true limit used by the healthy member, %': whole['true limit used, %'],
    [`in the last ${ms / 2000} s, %`]: late['true limit used, %'],
    'its calls refused, %': whole['calls refused, %'],
    "the other's calls": calls.length - healthy.length,
  };
}
