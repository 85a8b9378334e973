// 50 customers on three plans under one ceiling. Half way through, one of them is told to wait.
import { accept } from '../guarded/guards.mjs';
import { figuresOf, play } from '../guarded/play.mjs';
import { times } from '../pacers.mjs';

const CUSTOMERS = 50;
const USUAL_PLAN = 2;
const PLANS = { 1: 15, 2: 5, 3: 5 };
/**
 * Only the first few have rows to the end. While all 50 send, each gets far less than its plan, so no plan would be
 * tried. Without the one that waits, these still have plans for more than the ceiling.
 */
const BUSY_CUSTOMERS = 4;
const TOLD_TO_WAIT = '2';
const JUDGED_MS = 5000;
const STEP_MS = 250;

const planOf = (customer) => PLANS[customer] ?? USUAL_PLAN;

export const cases = [{ label: '20 per 1 s in all, rowgate', guard: 'customers', contender: 'rowgate', max: 20 }];

export async function run({ max, isShort, ...settings }) {
  const [ms, waitSeconds, fewRows] = isShort ? [10_000, 2, 1] : [60_000, 10, 8];
  let [firstAt, waitsUntil] = [];
  let callsInWait = 0;
  function answer(request, response) {
    const now = performance.now();
    firstAt ??= now;
    if (request.path !== `/${TOLD_TO_WAIT}` || now < firstAt + ms / 2) return accept(request, response);
    waitsUntil ??= now + waitSeconds * 1000;
    if (now > waitsUntil) return accept(request, response);
    callsInWait++;
    response.set('Retry-After', Math.ceil((waitsUntil - now) / 1000 - 1e-9)).sendStatus(429);
  }
  const rowsOf = (index) => (index < BUSY_CUSTOMERS ? (planOf(index + 1) * ms) / 1000 + 20 : fewRows);
  const calls = await play({
    ...settings,
    contender: 'keyed',
    seconds: 1,
    typed: { max, usualPlan: USUAL_PLAN, plans: PLANS },
    phases: [{ max, ms }],
    guarding: { planOf, answer },
    sending: { backlogs: times(CUSTOMERS, rowsOf) },
  });
  const usedFrom = (from, ms) => figuresOf(calls, 1, [{ max, ms }], from)['true limit used, %'];
  const spans = times((ms - JUDGED_MS) / STEP_MS + 1, (index) => usedFrom(index * STEP_MS, JUDGED_MS));
  return {
    'ceiling used, %': usedFrom(0, ms),
    'in the worst 5 s, %': Math.min(...spans),
    'calls over a plan or the ceiling': calls.filter(({ isAccepted }) => !isAccepted).length - callsInWait,
    'calls told to wait': callsInWait,
    calls: calls.length,
  };
}
