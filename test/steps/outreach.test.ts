/** Each row's own hours, `max_wait`, and what counts towards `daily_limit`, in a workflow. */
import { contextOn } from '../engine/support';
import type { StepSpec } from '../support/api';
import { onCleanup } from '../support/cleanup';
import { injectedClock } from '../support/clock';
import { startDestination, type Script } from '../support/destination';
import { when } from '../support/problems';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';

const FAST = { requests: '25', per: 'second' };
const OWN_HOURS = { ...FAST, send_hours: '09:00-17:00', timezone: 'UTC', row_timezone: '{{input.zone}}' };
/** London is open. It is 21:00 in Tokyo and 07:00 in New York. */
const NOON = '2030-01-07T12:00:00Z';

async function chainOf(steps: (url: string) => StepSpec[], script?: Script) {
  const clock = await injectedClock(NOON);
  await clock.runFrom(NOON);
  const [{ api }, destination] = [await startTestServer(clock.store('workflows')), await startDestination(script)];
  const sheet = await api.build({ columns: [N_COLUMN, 'zone', 'home', 'amount'], steps: steps(destination.url) });
  const limiter = sheet.step('rate_limiter_1');
  const sent = () => destination.calls.map(({ json }) => json.n);
  return {
    sheet,
    limiter,
    clock,
    sent,
    url: destination.url,
    cells: async () => (await sheet.rows()).map((row) => row.cells[limiter.id]),
    /** So many rows wait, and all the others have ended. */
    settled: (waiting: number) =>
      until(async () => {
        const [status, { rows }] = [await limiter.get('/limiter'), await sheet.get('/summary')];
        return status.waiting === waiting && rows.running === waiting;
      }, `${waiting} rows to wait`),
  };
}

describe('row_timezone', () => {
  test('sends each row in its own hours, fails a bad zone alone, and says when the others go', async () => {
    const { sheet, limiter, clock, sent, cells, settled } = await chainOf((url) => [
      limiterStep(OWN_HOURS),
      callStep(url),
    ]);
    const zones = ['asia/tokyo', 'Mars/Olympus', ' America/New_York ', '', 'Europe/London', 'ASIA/TOKYO'];
    await sheet.addRows(zones.map((zone, n) => ({ n, zone })));
    await settled(3);

    expect(sent()).toEqual([3, 4]);
    const waits = (position: number, timezone: string, opensAt: string, ms = '000') => ({
      position,
      timezone,
      waiting_for: 'send_hours',
      hours_open_at: `${opensAt}:00:00.000Z`,
      expected_release_at: `${opensAt}:00:00.${ms}Z`,
    });
    expect(await cells()).toMatchObject([
      waits(2, 'Asia/Tokyo', '2030-01-08T00'),
      { status: 'failed', error: expect.stringMatching(/^row_timezone .*"Mars\/Olympus"/) },
      waits(1, 'America/New_York', '2030-01-07T14'),
      { status: 'complete' },
      { status: 'complete' },
      waits(3, 'Asia/Tokyo', '2030-01-08T00', '040'),
    ]);
    expect(await limiter.get('/limiter')).toMatchObject({
      waiting_for: 'send_hours',
      next_release_at: '2030-01-07T14:00:00.000Z',
      drains_at: '2030-01-08T00:00:00.040Z',
    });

    await clock.runFrom('2030-01-08T00:00:00Z');
    await settled(1);
    expect(sent()).toEqual([3, 4, 0, 5]);
  });

  test('an edit reaches the rows that wait, which keep their order', async () => {
    const { sheet, limiter, sent, cells, settled } = await chainOf((url) => [limiterStep(OWN_HOURS), callStep(url)]);
    const homes = ['Europe/Paris', 'Nowhere', 'America/Denver', '', 'Europe/Paris'];
    await sheet.addRows(homes.map((home, n) => ({ n, home, zone: 'Asia/Tokyo' })));
    await settled(5);
    await limiter.post('/pause');
    await limiter.configure({ row_timezone: '.home' });
    await limiter.post('/resume');
    await settled(1);

    expect(sent()).toEqual([0, 3, 4]);
    expect((await cells()).slice(1, 3)).toMatchObject([{ status: 'failed' }, { timezone: 'America/Denver' }]);

    await limiter.configure({ row_timezone: null });
    await settled(0);
    expect(sent()).toEqual([0, 3, 4, 2]);
  });

  test('a row that an edit has not reached is sent back at its release, and costs no count', async () => {
    const steps = (url: string) => [limiterStep({ ...OWN_HOURS, daily_limit: '1' }), callStep(url)];
    const { sheet, limiter, clock, sent, cells, settled } = await chainOf(steps);
    await limiter.post('/pause');
    await sheet.addRows(['Asia/Tokyo', 'Nowhere', 'Europe/Paris'].map((home, n) => ({ n, home, zone: 'UTC' })));
    await settled(3);
    const store = clock.store('workflows');
    onCleanup(() => store.close());
    await contextOn(store).edit(sheet.id, (chain) => ({
      result: (chain.step(limiter.id).inputs.row_timezone = '.home'),
    }));
    await limiter.post('/resume');
    await settled(1);

    expect(sent()).toEqual([2]);
    expect((await cells()).map(({ status }) => status)).toEqual(['rate_limited', 'failed', 'complete']);
  });
});

test('max_wait ends the chain of a row that has waited so long, during a pause too', async () => {
  const steps = (url: string) => [limiterStep({ requests: '1', per: 'day', max_wait: '36 hours' }), callStep(url)];
  const { sheet, limiter, clock, sent, cells, settled } = await chainOf(steps);
  await sheet.addRows(numberedRows(3));
  await settled(2);
  expect((await cells()).slice(1)).toMatchObject([
    { position: 1, expected_release_at: expect.stringMatching(/^2030-01-08T12/) },
    { position: 2, expected_release_at: null },
  ]);

  await limiter.post('/pause');
  await clock.runFrom('2030-01-09T00:10:00Z');
  const rows = (await sheet.finished()).slice(1);
  const expired = { [limiter.id]: { status: 'condition_not_met', reason: expect.stringContaining('max_wait') } };
  expect(rows.map(({ row_status, cells }) => [row_status, cells])).toEqual(Array(2).fill(['complete', expired]));
  expect(await limiter.get('/limiter')).toMatchObject({ waiting: 0, released: 1 });
  expect(sent()).toEqual([0]);
});

describe('daily_limit', () => {
  const daily = limiterStep({ ...FAST, daily_limit: '2', key: 'all' });
  const isWanted = when('.n', 'greater than', '2');
  const filter = { action_id: 'filter', inputs: { path_conditions: isWanted } };
  const delay = { action_id: 'delay_step', inputs: { time: '0' } };
  const call = (url: string) => callStep(url, { headers: [{ name: 'x-amount', value: '{{input.amount}}' }] });
  /** A header cannot hold this, so a row with it fails before anything is sent. */
  const [GOOD, BAD] = ['1', 'a\nb'];
  const cases: [string, (url: string) => StepSpec[], string][] = [
    ['a filter', (url) => [daily, filter, call(url)], GOOD],
    ['a run_if', (url) => [daily, { ...call(url), run_if: { conditions: isWanted } }], GOOD],
    ['a filter behind a delay', (url) => [daily, delay, filter, call(url)], GOOD],
    ['a filter behind another limiter', (url) => [daily, limiterStep(FAST), filter, call(url)], GOOD],
    ['a failure before sending', (url) => [daily, call(url)], BAD],
    ['the same behind a delay', (url) => [daily, delay, call(url)], BAD],
    [
      'the same where the chain goes on',
      (url) => [daily, { ...call(url), continue_workflow_if_action_fails: true }],
      BAD,
    ],
  ];

  test.each(cases)('is given back for rows that end with no call: %s', async (_, steps, first) => {
    const { sheet, sent, settled } = await chainOf(steps);
    await sheet.addRows(numberedRows(7).map(({ n }) => ({ n, amount: n <= 2 ? first : GOOD })));
    await settled(2);
    expect(sent()).toEqual([3, 4]);
  });

  test.each([
    ['whose call was turned down', (url: string) => [daily, callStep(url)]],
    [
      'that a filter stops after its first call',
      (url: string) => [
        daily,
        { ...callStep(url), continue_workflow_if_action_fails: true },
        delay,
        filter,
        callStep(url),
      ],
    ],
    ['with no call after the limiter', () => [daily, filter]],
  ])('is not given back for a row %s', async (_, steps) => {
    const { sheet, limiter, settled } = await chainOf(steps, () => ({ status: 400 }));
    await sheet.addRows(numberedRows(3));
    await settled(1);
    expect(await limiter.get('/limiter')).toMatchObject({ released: 2, waiting_for: 'daily_limit' });
  });
});

test('a row that is started while a later step lacks inputs fails there, and uses no slot', async () => {
  const steps = () => [limiterStep({ requests: '1', per: 'day' }), { action_id: 'http_api_call' }];
  const { sheet, limiter, sent, url } = await chainOf(steps);
  await sheet.addRows(numberedRows(1));
  const failed = { http_api_call_1: { status: 'failed', error: expect.stringContaining('is not set up') } };
  expect((await sheet.finished())[0].cells).toEqual(failed);
  expect((await limiter.get('/limiter')).released).toBe(0);

  await sheet.step('http_api_call_1').configure(callStep(url).inputs);
  await sheet.post('/run-failed');
  await sheet.finished();
  expect(sent()).toEqual([0]);
});
