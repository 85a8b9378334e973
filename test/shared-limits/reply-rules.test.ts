import { COSTLY_REPLIES, IN_AND_OUT, openLimit, perSecond, startLimitProxy } from '../callers/support';
import { startDestination } from '../support/destination';
import { recordingLimiter, rowsNamed } from '../support/library';
import { when } from '../support/problems';
import { callStep, limiterStep, N_COLUMN, numberedRows } from '../support/server';

const onCode = (code: string, then: string): any => ({ if: when('{{reply.body.code}}', 'is', code), then });
const SETTINGS = perSecond(200, { reply_rules: [onCode('busy', 'slow_down'), onCode('known', 'fail')] });
const BUSY = { headers: { 'retry-after-ms': '5' }, body: { code: 'busy' } };

test("a limit's rules go after a step's own, and before the table", async () => {
  const destination = await startDestination((_, index) => [BUSY, { body: { code: 'known' } }][index]);
  const { api } = await startLimitProxy(SETTINGS);
  const call = callStep(destination.url);
  const steps = [
    limiterStep({ shared_limit: 'api' }),
    { ...call, inputs: { ...call.inputs, reply_rules: [onCode('known', 'complete')] } },
  ];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(1));
  expect([(await sheet.finished())[0].row_status, destination.calls.length]).toEqual(['complete', 2]);
});

test('they judge a Response from schedule and from onRelease', async () => {
  const destination = await startDestination((_, index) => (index % 2 === 0 ? BUSY : {}));
  const limit = openLimit(SETTINGS);
  expect(await (await limit.schedule(() => fetch(destination.url))).json()).toEqual({ ok: true });

  const onRelease = () => fetch(destination.url);
  const { limiter, idle, rowIds } = await recordingLimiter({ shared_limit: 'api' }, { ...limit.store, onRelease });
  await limiter.submit('crm', rowsNamed('ada'));
  await idle();
  expect([rowIds(), destination.calls.length]).toEqual([['ada', 'ada'], 4]);
});

test.each(COSTLY_REPLIES)('a step reads its cost from %s', async (type, body) => {
  const destination = await startDestination(() => ({ headers: { 'content-type': type }, body }));
  const { api, limit } = await startLimitProxy({ rules: [IN_AND_OUT] });
  const steps = [limiterStep({ shared_limit: 'api' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(1));
  await sheet.finished();
  expect((await limit.untilStatus({ in_flight: 0 })).used).toEqual([130]);
});
