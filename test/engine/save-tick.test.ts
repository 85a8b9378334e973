/** The tick is longer than any test here, so what is saved at all did not wait for it. */
import { startDestination, type Script } from '../support/destination';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';

const OWN_RATE = { requests: '25', per: 'second' };
const MEMBER = { shared_limit: 'api' };
const CALLS = { max: 100, per: 'second' };
const TOKENS = { max: 1_000_000, per: 'minute', of: 'tokens', read_from: 'tokens' };

async function startChain(inputs: object, sharedLimit: object, script: Script) {
  useTimings({ saveTickMs: 3_600_000, saveAtCloseMs: 0 });
  const [{ api }, destination] = await Promise.all([startTestServer(), startDestination(script)]);
  await api.put('/shared-limits/api', { rules: [CALLS], ...sharedLimit });
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(inputs), callStep(destination.url)] });
  await sheet.addRows(numberedRows(4));
  return { sheet, destination };
}

test.each([
  ['a limiter', OWN_RATE],
  ['a shared limit', MEMBER],
])('under %s, successes wait for the tick, and go with a failure that comes first', async (_, inputs) => {
  let fail!: () => void;
  const failure = new Promise<{ status: number }>((resolve) => (fail = () => resolve({ status: 400 })));
  const { sheet, destination } = await startChain(inputs, {}, ({ json }) => (json.n === 3 ? failure : {}));
  await until(() => destination.calls.length === 4, 'all calls');
  expect((await sheet.get('/summary')).rows).toMatchObject({ running: 4, complete: 0 });
  fail();
  const statuses = (await sheet.finished()).map((row) => row.row_status);
  expect(statuses).toEqual(['complete', 'complete', 'complete', 'has_failures']);
});

const NONE_LEFT = { headers: { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset-after': '0.05' } };

test.each([
  ["a limiter's place", { ...OWN_RATE, max_in_flight: '1' }, {}, {}],
  ["a shared limit's place", MEMBER, { max_in_flight: 1 }, {}],
  ['a true cost', MEMBER, { rules: [CALLS, TOKENS] }, { body: { tokens: 1 } }],
  ['word that nothing remains', MEMBER, {}, NONE_LEFT],
])('a success that brings %s is saved at once', async (_, inputs, sharedLimit, reply) => {
  const { sheet } = await startChain(inputs, sharedLimit, () => reply);
  expect(await sheet.finished()).toMatchObject(Array(4).fill({ row_status: 'complete' }));
});

test('a row shows its release and its running call before either is saved', async () => {
  let answer!: () => void;
  const failure = new Promise<{ status: number }>((resolve) => (answer = () => resolve({ status: 400 })));
  const { sheet, destination } = await startChain(OWN_RATE, {}, () => failure);
  await destination.received(4);
  const cells = {
    rate_limiter_1: { status: 'complete', outputs: { released_at: expect.stringMatching(/Z$/) } },
    http_api_call_1: { status: 'running' },
  };
  expect(await sheet.rows()).toMatchObject(Array(4).fill({ cells }));
  answer();
  await sheet.finished();
});
