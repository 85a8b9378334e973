/** The real gate under random settings, judged by a reading of those settings that shares no code with it. */
import fc from 'fast-check';
import { DateTime } from 'luxon';
import { forecast } from '../../src/index';
import { closeScope, openScope } from '../support/cleanup';
import { drivenGate, ID } from '../support/driven-gate';
import { HEAVY_TEST_MS } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

const MINUTE_MS = 60_000;
const UNIT_MS = { second: 1000, minute: MINUTE_MS, hour: 3_600_000, day: 86_400_000 };
const DAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'];

/** Each starts a day or so before a clock change, where the zone has one: at midnight, by half an hour, both ways. */
const PLACES = [
  ['UTC', '2030-12-30'],
  ['Asia/Kathmandu', '2028-02-27'],
  ['Pacific/Kiritimati', '2030-06-01'],
  ['America/New_York', '2030-03-09'],
  ['America/New_York', '2030-11-02'],
  ['Europe/London', '2030-10-26'],
  ['America/Havana', '2024-03-09'],
  ['America/Havana', '2024-11-02'],
  ['America/Santiago', '2024-04-05'],
  ['Australia/Lord_Howe', '2030-10-05'],
];

const optional = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const quarterHour = fc.oneof(fc.nat(12), fc.nat(95)).map((quarters) => quarters * 15);
const scenarios = fc.record({
  place: fc.constantFrom(...PLACES),
  requests: fc.integer({ min: 1, max: 25 }),
  per: fc.constantFrom('second', 'minute', 'hour', 'day', 'day'),
  dailyLimit: optional(fc.integer({ min: 1, max: 12 })),
  days: optional(fc.subarray(DAYS, { minLength: 1 })),
  hours: optional(fc.tuple(quarterHour, quarterHour).filter(([start, end]) => start !== end)),
  arrivals: fc.array(
    fc.record({
      afterMs: fc.oneof(
        fc.nat(2000),
        fc.nat(24 * 60).map((minutes) => minutes * MINUTE_MS),
      ),
      rows: fc.integer({ min: 1, max: 8 }),
      key: fc.constantFrom('', 'a'),
    }),
    { minLength: 1, maxLength: 5 },
  ),
});
type Scenario = typeof scenarios extends fc.Arbitrary<infer T> ? T : never;

function inputsOf({ place, requests, per, dailyLimit, days, hours }: Scenario) {
  const clockTime = (minutes: number) => new Date(minutes * MINUTE_MS).toISOString().slice(11, 16);
  return {
    requests: String(requests),
    per,
    timezone: place[0],
    daily_limit: dailyLimit?.toString(),
    send_days: days?.join(),
    send_hours: hours?.map(clockTime).join('-'),
  };
}

/** The furthest that the zone's clocks have got by an instant. While they repeat an hour, this stands still. */
function wallTime(epochMs: number, zone: string): DateTime {
  const shownAt = (ms: number) => DateTime.fromMillis(ms, { zone }).setZone('UTC', { keepLocalTime: true });
  const quarterMs = 15 * MINUTE_MS;
  const quarterEnds = [0, 1, 2, 3].map((back) => (Math.floor(epochMs / quarterMs) - back) * quarterMs - 1);
  return DateTime.max(shownAt(epochMs), ...quarterEnds.map(shownAt))!;
}

function isSendingTime(epochMs: number, { place, days = DAYS, hours: [start, end] = [0, 1440] }: Scenario): boolean {
  const time = wallTime(epochMs, place[0]);
  const minute = time.hour * 60 + time.minute;
  const startsOn = (day: DateTime) => days.includes(DAYS[day.weekday - 1]);
  if (start < end) return minute >= start && minute < end && startsOn(time);
  return (minute >= start && startsOn(time)) || (minute < end && startsOn(time.minus({ days: 1 })));
}

async function checkScenario(scenario: Scenario) {
  const { place, requests, per, hours, dailyLimit = Infinity } = scenario;
  const [zone, firstDate] = place;
  const inputs = inputsOf(scenario);
  const gate = await drivenGate(inputs, DateTime.fromISO(firstDate, { zone }).toMillis());
  const rows: { key: string; arrivedAt: number; expectedAt?: string | null }[] = [];
  for (const { afterMs, rows: count, key } of scenario.arrivals) {
    await gate.runUntil(gate.now() + afterMs);
    await gate.add(count, key);
    for (let added = 0; added < count; added++) {
      const position = await gate.limiter.position(ID, String(rows.length));
      rows.push({ key, arrivedAt: gate.now(), expectedAt: position?.expected_release_at });
    }
  }
  const { drains_at } = await gate.limiter.status(ID);
  await gate.drain();
  // Predictions leave out the margin of a minute, so there a row can go later by the margins up to it.
  const margins = (slots: number) => (per === 'minute' ? 75 * Math.ceil(slots / requests) : 0);
  function expectAsPredicted(slotAt: number, predicted: string | null | undefined, slotsBefore: number) {
    expect(slotAt).toBeGreaterThanOrEqual(Date.parse(predicted!));
    expect(slotAt).toBeLessThanOrEqual(Date.parse(predicted!) + margins(slotsBefore));
  }
  expectAsPredicted(gate.released.at(-1)!.slotAt, drains_at, rows.length);

  const periodMs = per === 'day' && hours ? ((hours[1] - hours[0] + 1440) % 1440) * MINUTE_MS : UNIT_MS[per];
  for (const key of new Set(rows.map((row) => row.key))) {
    const releases = gate.released.filter((release) => release.lane === key);
    const sent = rows.flatMap((row, index) => (row.key === key ? [{ ...row, rowId: String(index) }] : []));
    expect(releases.map((release) => release.rowId)).toEqual(sent.map((row) => row.rowId));

    const byDate = new Map<string, number>();
    releases.forEach(({ slotAt }, index) => {
      const date = DateTime.fromMillis(slotAt, { zone }).toISODate()!;
      byDate.set(date, (byDate.get(date) ?? 0) + 1);
      expect(slotAt - (releases[index - 1]?.slotAt ?? 0)).toBeGreaterThanOrEqual(periodMs / requests);
      expect(slotAt).toBeGreaterThanOrEqual(sent[index].arrivedAt);
      expect(isSendingTime(slotAt, scenario)).toBe(true);
      expectAsPredicted(slotAt, sent[index].expectedAt, index);
      const periodBefore = per === 'second' || per === 'minute' ? releases[index - requests] : undefined;
      expect(slotAt - (periodBefore?.slotAt ?? 0)).toBeGreaterThanOrEqual(periodMs + 25);
    });
    expect(Math.max(...byDate.values())).toBeLessThanOrEqual(dailyLimit);

    const arrivals = sent.map((row) => ({ at: new Date(row.arrivedAt).toISOString(), rows: 1 }));
    const { days } = forecast({ inputs, arrivals });
    expect(days.filter((day) => day.released > 0).map((day) => [day.date, day.released])).toEqual([...byDate]);
  }
}

test('no gap is short, no quota is exceeded, hours and order hold, and every prediction comes true', async () => {
  const property = fc.asyncProperty(scenarios, checkScenario).beforeEach(openScope).afterEach(closeScope);
  await fc.assert(property, { seed: 20300107, numRuns: 60 });
});
