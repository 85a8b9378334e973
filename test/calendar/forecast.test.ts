import { forecast } from '../../src/index';
import { refusalOf } from '../support/library';
import { range, startTestServer } from '../support/server';

const at = '2030-01-11T09:00:00Z';
const ONE_A_MINUTE = { requests: '1', per: 'minute' };
const OFFICE = { send_days: 'mon-fri', send_hours: '09:00-17:00', timezone: 'Europe/London' };
const OVER_A_WEEKEND = { inputs: { ...OFFICE, requests: '50', per: 'day' }, arrivals: [{ at, rows: 60 }] };

test('it lists every local date to the end, idle ones too', () => {
  expect(forecast(OVER_A_WEEKEND)).toEqual({
    days: [
      { date: '2030-01-11', arrived: 60, released: 50, expired: 0, carried_over: 10 },
      { date: '2030-01-12', arrived: 0, released: 0, expired: 0, carried_over: 10 },
      { date: '2030-01-13', arrived: 0, released: 0, expired: 0, carried_over: 10 },
      { date: '2030-01-14', arrived: 0, released: 10, expired: 0, carried_over: 0 },
    ],
    first_release_at: '2030-01-11T09:00:00.000Z',
    drains_at: '2030-01-14T10:26:24.000Z',
    gap_ms: 576_000,
  });
});

test.each([
  [{}, {}],
  [{ shared_limit: 'crm' }, { crm: { rules: [{ max: 5, per: 'second' }] } }],
])('skipped dates release nothing, and rows that reach max_wait expire: %j', (more, shared_limits) => {
  const inputs = { ...OVER_A_WEEKEND.inputs, skip_dates: '2030-01-14', max_wait: '4d', ...more };
  const arrivals = [...OVER_A_WEEKEND.arrivals, { at: '2030-01-13T09:00:00Z', rows: 5 }];
  const { days } = forecast({ inputs, arrivals, shared_limits });
  expect(days.slice(3)).toEqual([
    { date: '2030-01-14', arrived: 0, released: 0, expired: 0, carried_over: 15 },
    { date: '2030-01-15', arrived: 0, released: 5, expired: 10, carried_over: 0 },
  ]);
});

test("arrivals may come in any order, and a time with no offset is in the limiter's zone", () => {
  const inputs = { ...ONE_A_MINUTE, timezone: 'Asia/Tokyo' };
  const arrivals = [
    { at: '2030-01-11T20:00:00Z', rows: 1 },
    { at: '2030-01-11T08:00', rows: 2 },
  ];

  expect(forecast({ inputs, arrivals })).toMatchObject({
    days: [
      { date: '2030-01-11', released: 2 },
      { date: '2030-01-12', released: 1 },
    ],
    first_release_at: '2030-01-10T23:00:00.000Z',
  });
});

test.each([[[]], [[{ at, rows: 0 }]]])('arrivals %j give no days and no times', (arrivals) => {
  expect(forecast({ inputs: ONE_A_MINUTE, arrivals })).toEqual({
    days: [],
    first_release_at: null,
    drains_at: null,
    gap_ms: 60_000,
  });
});

test('ten million rows at 25 a second end exactly when they should', () => {
  const { days, drains_at } = forecast({ inputs: { requests: '25', per: 'second' }, arrivals: [{ at, rows: 1e7 }] });

  expect(Date.parse(drains_at!) - Date.parse(at)).toBe((1e7 - 1) * 40 + (1e7 / 25 - 1) * 25 + 50);
  expect(days.map((day) => day.released)).toEqual([1_317_073, 2_107_317, 2_107_317, 2_107_317, 2_107_317, 253_659]);
});

test('nine years of daily arrivals keep the quota on every working day, across each clock change', () => {
  const arrivals = range(9 * 365).map((day) => ({
    at: new Date(Date.parse(at) + day * 864e5).toISOString(),
    rows: 36,
  }));
  arrivals[0].rows = 1000;
  const { days } = forecast({ inputs: OVER_A_WEEKEND.inputs, arrivals });

  const quotaOn = (date: string) => (new Date(date).getUTCDay() % 6 === 0 ? 0 : 50);
  expect(days.length).toBeGreaterThan(9 * 365);
  expect(days.slice(0, -1).filter((day) => day.released !== quotaOn(day.date))).toEqual([]);
  expect(days.at(-1)?.carried_over).toBe(0);
});

test.each([
  [{ requests: '1', per: 'day' }, [{ at, rows: 1e7 }]],
  [{ ...OFFICE, ...ONE_A_MINUTE }, [{ at, rows: 1e10 }]],
  [ONE_A_MINUTE, [at, '2999-01-01'].map((time) => ({ at: time, rows: 1 }))],
])('more than ten years are refused (case %#)', (inputs, arrivals) => {
  expect(() => forecast({ inputs, arrivals })).toThrow(
    expect.objectContaining({ code: 'forecast_too_long', message: expect.stringContaining('10 years') }),
  );
});

test.each([
  ['requests', { inputs: {} }],
  ['requests', { inputs: { requests: 100 } }],
  ['requests', { inputs: { requests: '26', per: 'second' } }],
  ['timezone', { inputs: { ...ONE_A_MINUTE, timezone: 'Nowhere' } }],
  ['arrivals', { arrivals: undefined }],
  ['arrivals', { arrivals: [null] }],
  ['arrivals', { arrivals: [{ at: 'tomorrow', rows: 1 }] }],
  ['arrivals', { arrivals: [{ at: '09:00', rows: 1 }] }],
  ['arrivals', { arrivals: [{ at: '2030-02-30', rows: 1 }] }],
  ['arrivals', { arrivals: [{ at, rows: -1 }] }],
  ['arrivals', { arrivals: [{ at, rows: 1.5 }] }],
  ['arrivals', { arrivals: [{ at, rows: 1, key: 'a' }] }],
  ['arrivals', { arrivals: Array(20_001).fill({ at, rows: 1 }) }],
  ['start', { start: at }],
])('a bad %s is refused by name (case %#)', (field, change) => {
  expect(() => forecast({ ...OVER_A_WEEKEND, ...change } as never)).toThrow(refusalOf(field));
});

test('an input that was dropped is not passed over in silence', () => {
  const { warnings } = forecast({ inputs: { ...ONE_A_MINUTE, daily_limit: 5 }, arrivals: [{ at, rows: 9 }] });

  expect(warnings).toMatchObject([{ field: 'daily_limit', code: 'unknown_field' }]);
});

test('POST /forecast gives the same answer, and every problem at once', async () => {
  const { api } = await startTestServer();
  const refused = await api.request('POST', '/forecast', { inputs: { requests: '0' }, arrivals: [{ at, rows: 'x' }] });

  expect(await api.post('/forecast', OVER_A_WEEKEND)).toEqual(forecast(OVER_A_WEEKEND));
  expect(refused).toMatchObject({ status: 400, body: refusalOf('requests', 'arrivals') });
});

test.each([
  [{}, 500],
  [{ requests: '1', per: 'second' }, 1000],
  [{ cost: [{ name: 'tokens', value: '100' }] }, 6000],
])('under a shared limit, the gap of %j is that of the slowest rule', (inputs, gapMs) => {
  const shared_limits = {
    api: {
      rules: [
        { max: 2, per: 'second' },
        { max: 1000, per: 'minute', of: 'tokens' },
      ],
    },
  };
  const { gap_ms } = forecast({ inputs: { shared_limit: 'api', ...inputs }, arrivals: [], shared_limits });
  expect(gap_ms / gapMs).toBeCloseTo(1, 1);
});
