/** Rows of many zones under random settings and edits, judged by a reading of the rules that shares no code with the gate. */
import fc from 'fast-check';
import { DateTime } from 'luxon';
import type { Position } from '../../src/gate/gate';
import { Limiters } from '../../src/gate/limiter/limiters';
import { closeScope, openScope } from '../support/cleanup';
import { drivenGate, ID } from '../support/driven-gate';
import { range } from '../support/server';
import { HEAVY_TEST_MS } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

/** Every zone's offset, and all sending hours here, are whole quarters of an hour. */
const QUARTER_MS = 15 * 60_000;
const [HOUR_MS, DAY_MS] = [4 * QUARTER_MS, 96 * QUARTER_MS];
const RUN_MS = 5 * DAY_MS;
const DAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'];
const ZONES = ['UTC', 'Asia/Kathmandu', 'Pacific/Kiritimati', 'Pacific/Honolulu', 'Etc/GMT+3'];
/** Each starts a day before a clock change in its zone: at night, at midnight, by half an hour, both ways. */
const PLACES = [
  ['America/New_York', '2030-03-09'],
  ['America/New_York', '2030-11-02'],
  ['Europe/London', '2030-10-26'],
  ['America/Havana', '2024-03-09'],
  ['America/Santiago', '2024-04-05'],
  ['Australia/Lord_Howe', '2030-10-05'],
];

const optional = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const anySettings = fc.record({
  startQuarter: fc.nat(95),
  dailyLimit: optional(fc.integer({ min: 1, max: 6 })),
  days: optional(fc.subarray(DAYS, { minLength: 4 })),
  skipped: fc.subarray([0, 1, 2, 3], { maxLength: 2 }),
  maxWaitHours: optional(fc.integer({ min: 3, max: 72 })),
});
const anyArrival = fc.array(fc.nat(3), { minLength: 2, maxLength: 8 });
const scenarios = fc.record({
  place: fc.constantFrom(...PLACES),
  others: fc.shuffledSubarray(ZONES, { minLength: 2, maxLength: 2 }),
  isOwnZoneChanging: fc.boolean(),
  requests: fc.integer({ min: 1, max: 7 }),
  per: fc.constantFrom('hour', 'day'),
  quarters: fc.integer({ min: 8, max: 60 }),
  first: anySettings,
  events: fc.array(
    fc.record({
      afterMs: fc.nat(16 * 60).map((minutes) => minutes * 60_000),
      what: fc.oneof({ arbitrary: anyArrival, weight: 3 }, { arbitrary: anySettings, weight: 1 }),
    }),
    { minLength: 3, maxLength: 6 },
  ),
});
type Of<T> = T extends fc.Arbitrary<infer Value> ? Value : never;
type Scenario = Of<typeof scenarios>;
type Settings = Of<typeof anySettings>;

interface Row {
  rowId: string;
  zone: string;
  since: number;
}

const wallTimes = new Map<string, number>();

/** The quarter of an hour on a zone's clocks. They are taken to stand still while they show a time again. */
function wallAt(zone: string, at: number): number {
  const quarter = Math.floor(at / QUARTER_MS) * QUARTER_MS;
  const shownAt = (time: number) => {
    const key = `${zone} ${time}`;
    if (!wallTimes.has(key)) wallTimes.set(key, time + DateTime.fromMillis(time, { zone }).offset * 60_000);
    return wallTimes.get(key)!;
  };
  return Math.max(...range(5).map((back) => shownAt(quarter - back * QUARTER_MS)));
}

/** What the rules allow, given what has happened so far. */
class Judge {
  waiting: Row[] = [];
  settings: Settings;
  readonly timezone: string;
  readonly startAt: number;
  private readonly gapMs: number;
  private readonly counts = new Map<number, number>();
  lastAt = -Infinity;

  constructor(private readonly scenario: Scenario) {
    const { place, others, isOwnZoneChanging, per, quarters, requests, first } = scenario;
    [this.timezone, this.startAt, this.settings] = [
      isOwnZoneChanging ? place[0] : others[0],
      Date.parse(place[1]),
      first,
    ];
    this.gapMs = Math.ceil((per === 'day' ? quarters * QUARTER_MS : HOUR_MS) / requests);
  }

  inputs() {
    const { startQuarter, dailyLimit, days, skipped, maxWaitHours } = this.settings;
    const text = (ms: number) => new Date(ms).toISOString();
    const hours = [startQuarter, startQuarter + this.scenario.quarters];
    return {
      requests: String(this.scenario.requests),
      per: this.scenario.per,
      timezone: this.timezone,
      row_timezone: '.zone',
      send_hours: hours.map((quarter) => text(quarter * QUARTER_MS).slice(11, 16)).join('-'),
      send_days: days?.join() ?? null,
      skip_dates: skipped.map((day) => text(this.startAt + day * DAY_MS).slice(0, 10)).join(', '),
      daily_limit: dailyLimit?.toString() ?? null,
      max_wait: maxWaitHours ? `${maxWaitHours}h` : null,
    };
  }

  edit(settings: Settings, at: number) {
    // In the library, a wait counts from when `max_wait` was set.
    if (!this.settings.maxWaitHours) for (const row of this.waiting) row.since = at;
    this.settings = settings;
  }

  isOpen({ zone }: Row, at: number): boolean {
    const { startQuarter, days = DAYS, skipped } = this.settings;
    const sinceStart = wallAt(zone || this.timezone, at) - startQuarter * QUARTER_MS;
    const firstDay = sinceStart - (sinceStart % DAY_MS);
    const starts = days.includes(DAYS[(new Date(firstDay).getUTCDay() + 6) % 7]);
    const isSkipped = skipped.includes((firstDay - this.startAt) / DAY_MS);
    return starts && !isSkipped && sinceStart - firstDay < this.scenario.quarters * QUARTER_MS;
  }

  expiresAt = (row: Row) => row.since + (this.settings.maxWaitHours ?? Infinity) * HOUR_MS;
  nextSlotAt = () => this.lastAt + this.gapMs;
  private dateAt = (at: number) => Math.floor(wallAt(this.timezone, at) / DAY_MS);

  countLeft(at: number): number {
    const { per, requests } = this.scenario;
    const most = Math.min(this.settings.dailyLimit ?? Infinity, per === 'day' ? requests : Infinity);
    return most - (this.counts.get(this.dateAt(at)) ?? 0);
  }

  /** The older rows that would be starved if this row and its like used up the date's count. */
  passedBy(row: Row, at: number): Row[] {
    const today = range(100)
      .map((quarter) => at + quarter * QUARTER_MS)
      .filter((time) => this.dateAt(time) === this.dateAt(at));
    const older = this.waiting.slice(0, this.waiting.indexOf(row));
    return older.filter((one) => !this.isOpen(one, at) && today.some((time) => this.isOpen(one, time)));
  }

  /** The oldest row that may go. */
  due(at: number): Row | undefined {
    const row = at >= this.nextSlotAt() ? this.waiting.find((one) => this.isOpen(one, at)) : undefined;
    const left = this.countLeft(at);
    return row && left > 0 && left > this.passedBy(row, at).length ? row : undefined;
  }

  remove(row: Row, slotAt?: number) {
    this.waiting.splice(this.waiting.indexOf(row), 1);
    if (slotAt === undefined) return;
    this.counts.set(this.dateAt(slotAt), (this.counts.get(this.dateAt(slotAt)) ?? 0) + 1);
    this.lastAt = slotAt;
  }
}

const seen = { released: 0, expired: 0, keptBack: 0, foreseen: 0 };

async function check(scenario: Scenario) {
  const judge = new Judge(scenario);
  const gate = await drivenGate(judge.inputs(), judge.startAt);
  const zones = ['', scenario.place[0], ...scenario.others];
  let rowCount = 0;

  /** Lets the gate run, and then goes through every instant at which a row left, or at which one might have. */
  async function runUntil(endAt: number) {
    const from = gate.now();
    await gate.runUntil(endAt);
    const releases = gate.released.splice(0);
    const slots = releases.filter(({ isExpired }) => !isExpired);
    for (let at = from; at <= endAt;) {
      while (releases[0]?.slotAt === at) {
        const { rowId, isExpired } = releases.shift()!;
        const row = judge.waiting.find((one) => one.rowId === rowId)!;
        expect(judge.expiresAt(row) <= at).toBe(isExpired ?? false);
        if (!isExpired) {
          expect(judge.isOpen(row, at)).toBe(true);
          expect(judge.countLeft(at)).toBeGreaterThan(judge.passedBy(row, at).length);
          expect(row).toBe(judge.due(at));
        }
        seen[isExpired ? 'expired' : 'released']++;
        judge.remove(row, isExpired ? undefined : at);
      }
      expect(judge.due(at)).toBeUndefined();
      expect(judge.waiting.filter((row) => judge.expiresAt(row) <= at)).toEqual([]);
      const couldGo = at >= judge.nextSlotAt() && judge.countLeft(at) > 0;
      if (couldGo && judge.waiting.some((row) => judge.isOpen(row, at))) seen.keptBack++;
      const times = [judge.nextSlotAt(), releases[0]?.slotAt ?? Infinity, ...judge.waiting.map(judge.expiresAt)];
      at = Math.min(at - (at % QUARTER_MS) + QUARTER_MS, ...times.filter((time) => time > at));
    }
    expect(releases).toEqual([]);
    return slots;
  }

  for (const { afterMs, what } of scenario.events) {
    await runUntil(gate.now() + afterMs);
    if (Array.isArray(what)) {
      const rows = what.map((zone) => ({ rowId: String(rowCount++), zone: zones[zone], since: gate.now() }));
      judge.waiting.push(...rows);
      await gate.limiter.submit(
        ID,
        rows.map(({ rowId, zone }) => ({ rowId, data: { zone } })),
      );
    } else {
      judge.edit(what, gate.now());
      await gate.limiter.configure(ID, { inputs: judge.inputs() });
    }
  }
  await runUntil(gate.now());

  const rowIds = judge.waiting.map(({ rowId }) => rowId);
  const positions = (await new Limiters(gate.store).locate(ID, rowIds)) as Position[];
  const expected = positions.map(({ expected_release_at: time }) => (time ? Date.parse(time) : Infinity));
  for (const [index, row] of judge.waiting.entries()) {
    if (expected[index] < Infinity) expect(judge.isOpen(row, expected[index])).toBe(true);
  }
  const endAt = judge.startAt + RUN_MS;
  const foreseen = rowIds
    .map((rowId, index) => ({ rowId, slotAt: expected[index], position: positions[index].position }))
    .filter(({ slotAt }) => slotAt <= endAt);
  const actual = (await runUntil(endAt)).map(({ rowId, slotAt }, index) => ({ rowId, slotAt, position: index + 1 }));
  // When all rows are asked about at once and none can expire, the expected times are exact.
  if (judge.settings.maxWaitHours) return;
  expect(foreseen.sort((a, b) => a.slotAt - b.slotAt)).toEqual(actual);
  seen.foreseen += actual.length;
}

test('the oldest row that may go does, within its own hours, max_wait and the count, and starves no zone', async () => {
  const property = fc.asyncProperty(scenarios, check).beforeEach(openScope).afterEach(closeScope);
  await fc.assert(property, { seed: 23, numRuns: 60, endOnFailure: true });
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(20);
});
