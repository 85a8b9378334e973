import { onCleanup } from '../support/cleanup';
import { redisClient } from '../support/redis';
import { until } from '../support/wait';
import { localTime } from '../../src/cli/run/wording';
import { mailApi } from './apis/mail';
import { followGuide, linesOf } from './guide';

const mockShiftKey = `guide-clock:${process.pid}`;

// A command makes its own stores, so each is given the test's clock here.
jest.mock('../../src/store/store', () => {
  const actual = jest.requireActual('../../src/store/store');
  class Store extends actual.Store {
    constructor(options: object, area: string) {
      super(options, area, `local function clock(ms) return ms + redis.call('GET', '${mockShiftKey}') end`);
    }
  }
  return { ...actual, Store };
});

const HEADER = 'Email,Name,Time Zone,Opted Out\n';
const MONDAY = '2030-12-23T10:00:00Z';
const FRIDAY = '2030-12-27T10:00:00Z';

async function follow() {
  const [redis, realNow, now] = [redisClient(), Date.now, jest.spyOn(Date, 'now')];
  onCleanup(() => now.mockRestore());
  async function setTime(time: string) {
    const shiftMs = Date.parse(time) - realNow();
    now.mockImplementation(() => realNow() + shiftMs);
    await redis.set(mockShiftKey, shiftMs);
  }
  await setTime(MONDAY);

  const { script, messages } = mailApi(() => new Date(Date.now()));
  const guide = await followGuide('daily-outreach', script);
  const sent = () => messages.map(({ to }) => to.replace('@example.com', ''));
  /** Waits until so many messages have gone, and the progress line says that the next goes at this time. */
  const waitsUntil = ({ output }: ReturnType<typeof guide.start>, count: number, time: string) =>
    until(
      () => messages.length >= count && output.stderr.includes(`next at ${localTime(time)}`),
      `a wait until ${time}`,
    );
  return { ...guide, setTime, sent, waitsUntil };
}

test('each lead is written to in their own hours, and on no skipped date', async () => {
  const { start, setTime, sent, waitsUntil, output, table, results } = await follow();
  const running = start();
  for (const [count, time] of [[2, '2030-12-23T14:00:00Z'] as const, [3, '2030-12-27T00:00:00Z'] as const]) {
    await waitsUntil(running, count, time);
    await setTime(time);
  }

  expect(await running.exited).toMatchObject({ code: 0, stderr: expect.stringContaining(output) });
  expect(sent()).toEqual(['ada', 'eli', 'ben', 'dee']);
  const inLondon = { timeZone: 'Europe/London', weekday: 'long', hour: '2-digit', minute: '2-digit' } as const;
  const went = results().map((line) => ({
    Lead: line.Name,
    'Time Zone': line['Time Zone'],
    'Goes, in London time': new Date(line['rate_limiter_1.outputs.released_at']).toLocaleString('en-GB', inLondon),
  }));
  expect(went).toEqual(expect.arrayContaining(table));
});

test("50 go in a day, and the next day's list adds leads and opt-outs to those that wait", async () => {
  const { write, edit, start, run, setTime, sent, waitsUntil, status, tooFast } = await follow();
  const leads = (count: number) => linesOf(count, (n) => `${n}@example.com,Lead,Europe/London,${n <= 5 ? 'yes' : ''}`);
  write('leads.csv', HEADER + leads(58));
  const monday = start();
  await waitsUntil(monday, 50, '2030-12-27T09:00:00Z');
  expect((await status()).stdout).toMatch(/3 waiting .*next \w+ 2030-12-2[67]/);
  await monday.stop('SIGINT');
  expect(sent().join('\n')).toBe(linesOf(50, (n) => `${n + 5}`).trim());

  write('leads.csv', `${HEADER}new@example.com,Lead,Europe/London,\n${leads(57)}`);
  edit('leads.csv', '56@example.com,Lead,Europe/London,', '$&yes');
  await setTime(FRIDAY);
  expect((await run()).code).toBe(0);
  // The line of 58 was deleted, which does not stop it.
  expect(sent().slice(50)).toEqual(['57', '58', 'new']);
  expect(tooFast()).toEqual([]);
});

test('a lead with an unknown zone fails, and goes once its line is mended', async () => {
  const { write, edit, run, sent } = await follow();
  write('leads.csv', `${HEADER}ada@example.com,Ada,Europe/London,\neli@example.com,Eli,Paris time,\n`);
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining('Paris time') });

  edit('leads.csv', 'Paris time', 'Europe/Paris');
  expect((await run()).code).toBe(0);
  expect(sent()).toEqual(['ada', 'eli']);
});
