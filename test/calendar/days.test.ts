import { DateTime } from 'luxon';
import { forecast } from '../../src/index';
import { injectedClock } from '../support/clock';
import { drivenGate, ID } from '../support/driven-gate';
import { recordingLimiter, rowsNamed } from '../support/library';
import { limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

const timezone = 'America/New_York';
const ONE_A_MINUTE = { requests: '1', per: 'minute', timezone };

const at = (localTime: string) => DateTime.fromISO(localTime, { zone: timezone }).toMillis();
const local = (times: string[], format: string) =>
  times.map((time) => DateTime.fromISO(time, { zone: timezone }).toFormat(format));

function countsByDate(times: string[]) {
  const counts: Record<string, number> = {};
  for (const date of local(times, 'MM-dd')) counts[date] = (counts[date] ?? 0) + 1;
  return counts;
}

test.each([
  ['50 a day within office hours', { requests: '50', per: 'day', send_hours: '09:00-17:00', timezone }],
  ['1 a minute and 50 a date', { ...ONE_A_MINUTE, daily_limit: '50' }],
])('with %s, three mornings of leads go oldest first and the rest carry over', async (_, inputs) => {
  const mornings = [100, 80, 60, 0, 0].map((rows, day) => ({ at: `2030-01-${10 + day}T09:00`, rows }));
  const gate = await drivenGate(inputs, at(mornings[0].at));
  const carried = [];
  for (const morning of mornings) {
    await gate.runUntil(at(morning.at));
    await gate.add(morning.rows);
    await gate.runUntil(at(morning.at.replace('09:00', '23:59')));
    carried.push((await gate.limiter.status(ID)).waiting);
  }

  expect(Object.values(countsByDate(gate.times()))).toEqual([50, 50, 50, 50, 40]);
  expect(carried).toEqual([50, 80, 90, 40, 0]);
  expect(gate.order()).toEqual(range(240));
  expect(local([gate.times()[99], gate.times()[179]], 'MM-dd')).toEqual(['01-11', '01-13']);
  expect(forecast({ inputs, arrivals: mornings }).days.map((day) => day.carried_over)).toEqual(carried);
});

test('50 a day from 09:00 to 17:00 are 9.6 minutes apart', async () => {
  const inputs = { requests: '50', per: 'day', send_hours: '09:00-17:00', timezone };
  const gate = await drivenGate(inputs, at('2030-01-10T09:00'));
  await gate.add(51);
  await gate.drain();

  expect(gate.offsets()).toEqual([...range(50).map((n) => n * 576_000), 86_400_000]);
});

test.each([undefined, 'acme'])('a restart after midnight gives lane %s no second quota', async (key) => {
  const gate = await drivenGate({ ...ONE_A_MINUTE, requests: '60', daily_limit: '5' }, at('2030-01-10T23:00'));
  await gate.add(5, key);
  await gate.runUntil(at('2030-01-11T00:01'));
  await gate.add(5, key);
  await gate.runUntil(at('2030-01-11T00:05'));
  await gate.restart();
  await gate.add(2, key);
  await gate.drain();

  expect(countsByDate(gate.times())).toEqual({ '01-10': 5, '01-11': 5, '01-12': 2 });
});

test('each key has a quota of its own, and an unused quota does not carry over', async () => {
  const gate = await drivenGate({ ...ONE_A_MINUTE, daily_limit: '3' }, at('2030-01-10T12:00'));
  await gate.add(1, 'a');
  await gate.runUntil(at('2030-01-11T12:00'));
  await gate.add(5, 'a');
  await gate.add(3, 'b');
  await gate.drain();

  expect(countsByDate(gate.times())).toEqual({ '01-10': 1, '01-11': 6, '01-12': 2 });
});

test("a change of daily_limit counts the day's releases so far", async () => {
  const gate = await drivenGate(ONE_A_MINUTE, at('2030-01-10T12:00'));
  await gate.add(2);
  await gate.runUntil(at('2030-01-10T13:00'));
  await gate.limiter.configure(ID, { inputs: { daily_limit: '3' } });
  await gate.add(4);
  await gate.runUntil(at('2030-01-10T14:00'));
  expect(gate.released).toHaveLength(3);

  await gate.limiter.configure(ID, { inputs: { daily_limit: '4' } });
  await gate.drain();
  expect(countsByDate(gate.times())).toEqual({ '01-10': 4, '01-11': 2 });
});

test.each([
  [23, '2030-03-09', ['03-09', '03-10', '03-11']],
  [25, '2030-11-02', ['11-02', '11-03', '11-04']],
])('a day of %d hours has one quota, from its own midnight', async (_, eve, dates) => {
  const gate = await drivenGate({ ...ONE_A_MINUTE, daily_limit: '2' }, at(eve));
  await gate.add(6);
  await gate.drain();

  expect(local(gate.times(), 'MM-dd HH:mm')).toEqual(dates.flatMap((date) => [`${date} 00:00`, `${date} 00:01`]));
});

test("a sending period that a clock change lengthens holds no more than the day's rows", async () => {
  const gate = await drivenGate({ requests: '8', per: 'day', send_hours: '00:00-08:00', timezone }, at('2030-11-03'));
  await gate.add(10);
  await gate.drain();

  expect(countsByDate(gate.times())).toEqual({ '11-03': 8, '11-04': 2 });
});

test.each([
  ['start at a skipped time open at the jump', '02:30-05:00', '03-10 03:00'],
  ['are skipped whole wait for the next day', '02:10-02:50', '03-11 02:10'],
])('hours that %s', async (_, send_hours, first) => {
  const gate = await drivenGate({ ...ONE_A_MINUTE, send_hours }, at('2030-03-10'));
  await gate.add(1);
  await gate.drain();

  expect(local(gate.times(), 'MM-dd HH:mm')).toEqual([first]);
});

test('of five rows on Friday at 16:58, two go that day and three on Monday morning', async () => {
  const inputs = { ...ONE_A_MINUTE, send_days: 'mon-fri', send_hours: '09:00-17:00' };
  const gate = await drivenGate(inputs, at('2030-01-11T16:58'));
  await gate.add(5);
  await gate.drain();

  expect(local(gate.times(), 'ccc HH:mm')).toEqual(['Fri 16:58', 'Fri 16:59', 'Mon 09:00', 'Mon 09:01', 'Mon 09:02']);
});

test('a period that runs past midnight belongs to the day on which it starts', async () => {
  const inputs = { requests: '1', per: 'hour', send_days: 'fri', send_hours: '22:00-02:00', timezone };
  const gate = await drivenGate(inputs, at('2030-01-11T00:30'));
  await gate.add(5);
  await gate.drain();

  expect(local(gate.times(), 'ccc d HH')).toEqual(['Fri 11 22', 'Fri 11 23', 'Sat 12 00', 'Sat 12 01', 'Fri 18 22']);
});

test('the library wakes by itself when sending hours open', async () => {
  const clock = await injectedClock(at('2030-01-10T08:00'));
  const inputs = { ...ONE_A_MINUTE, send_hours: '09:00-17:00' };
  const { limiter, calls, received } = await recordingLimiter(inputs, {}, clock.store());
  await limiter.submit('crm', rowsNamed('a'));
  await clock.runFrom(at('2030-01-10T08:59:59.500'));
  await received(1);

  expect(local([calls[0].released_at], 'HH:mm')).toEqual(['09:00']);
});

test("a workflow's rows show that they wait for the quota, and go by themselves on the next date", async () => {
  const clock = await injectedClock(at('2030-01-10T23:00'));
  const { api } = await startTestServer(clock.store('workflows'));
  const steps = [limiterStep({ requests: '25', per: 'second', daily_limit: '2', timezone })];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  const cells = async () => (await sheet.rows()).map((row) => row.cells.rate_limiter_1);
  await clock.runFrom(at('2030-01-10T23:00'));
  await sheet.addRows(numberedRows(4));

  await until(async () => (await cells())[2]?.waiting_for === 'daily_limit', 'the quota to be used');
  expect((await cells())[2]).toMatchObject({ position: 1, expected_release_at: '2030-01-11T05:00:00.000Z' });
  await clock.runFrom(at('2030-01-10T23:59:59.800'));
  await sheet.finished();
  const times = (await cells()).map((cell) => cell.outputs?.released_at as string);
  expect(countsByDate(times)).toEqual({ '01-10': 2, '01-11': 2 });
});
