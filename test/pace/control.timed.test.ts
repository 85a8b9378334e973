import { injectedClock } from '../support/clock';
import { startDestination, type Script } from '../support/destination';
import { fullestWindow, smallestGapMs } from '../support/pace';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import type { Store } from '../../src/store/store';
import { until } from '../support/wait';

const START = Date.parse('2030-01-07T12:00:00Z');

/** A chain whose first row has reached the destination. */
async function backlog(inputs: object, rowCount: number, { script, store }: { script?: Script; store?: Store } = {}) {
  const [{ api }, destination] = await Promise.all([startTestServer(store), startDestination(script)]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(inputs), callStep(destination.url)] });
  const rowIds = await sheet.addRows(numberedRows(rowCount));
  await destination.received(1);
  return {
    sheet,
    rowIds,
    destination,
    limiter: sheet.steps[0],
    sent: () => destination.calls.map((call) => call.json.n),
    releasedAt: async () =>
      (await sheet.finished()).map((row) => row.cells.rate_limiter_1.outputs?.released_at as string),
  };
}

test('50 rows waiting at 1 an hour flow in order once the rate is raised', async () => {
  const { limiter, sent, releasedAt } = await backlog({ requests: '1', per: 'hour' }, 51);
  await limiter.configure({ requests: '25', per: 'second' });

  expect(smallestGapMs(await releasedAt())).toBeGreaterThanOrEqual(40);
  expect(sent()).toEqual(range(51));
});

test('nothing moves during a pause, whatever changes, and then the new rate holds', async () => {
  const { limiter, sent, releasedAt } = await backlog({ requests: '1', per: 'hour' }, 6);
  await limiter.post('/pause');
  await limiter.configure({ requests: '10', per: 'second' });
  // A limiter at the same rate that is not paused gets through its rows meanwhile.
  await backlog({ requests: '10', per: 'second' }, 5).then((other) => other.releasedAt());

  expect(sent()).toEqual([0]);
  expect(await limiter.get('/limiter')).toMatchObject({ paused: true, waiting: 5, next_release_at: null });
  await limiter.post('/resume');
  expect(smallestGapMs(await releasedAt())).toBeGreaterThanOrEqual(100);
  expect(sent()).toEqual(range(6));
});

/** A destination that answers no call until the test lets it. */
function heldAnswers() {
  const waiting: (() => void)[] = [];
  const script: Script = () => new Promise<void>((answer) => waiting.push(answer));
  return { script, answerAll: () => waiting.splice(0).forEach((answer) => answer()) };
}

test('at 2 a second, calls go on starting while the destination has answered none', async () => {
  const { script, answerAll } = heldAnswers();
  const { destination, limiter, releasedAt } = await backlog({ requests: '2', per: 'second' }, 4, { script });
  await destination.received(4);

  expect(await limiter.get('/limiter')).toMatchObject({ in_flight: 4, waiting: 0 });
  answerAll();
  expect(smallestGapMs(await releasedAt())).toBeGreaterThanOrEqual(500);
  expect(fullestWindow(destination.times(), 1000)).toBeLessThanOrEqual(3);
});

test('max_in_flight lets no more calls be open at the destination than it says', async () => {
  let [open, mostOpen] = [0, 0];
  const { script: hold, answerAll } = heldAnswers();
  const script: Script = async (call, index) => {
    mostOpen = Math.max(mostOpen, ++open);
    await hold(call, index);
    open--;
  };
  const inputs = { requests: '25', per: 'second', max_in_flight: '2' };
  const { destination, sheet, sent } = await backlog(inputs, 6, { script });
  for (const count of [2, 4]) {
    await destination.received(count);
    await until(async () => (await sheet.rows())[count].cells.rate_limiter_1.waiting_for === 'in_flight', 'the cap');
    answerAll();
  }
  await destination.received(6);
  answerAll();
  await sheet.finished();

  expect(mostOpen).toBe(2);
  expect(sent()).toEqual(range(6));
});

test('deleted rows use no slot: of 100 at 1 a second, the last goes a second after the first', async () => {
  const clock = await injectedClock(START);
  const store = clock.store('workflows');
  const { sheet, rowIds, sent, releasedAt } = await backlog({ requests: '3600', per: 'hour' }, 100, { store });
  await sheet.post('/rows/delete', { row_ids: rowIds.slice(1, 99) });
  await clock.set(START + 1000);

  const [first, last] = (await releasedAt()).map(Date.parse);
  expect(sent()).toEqual([0, 99]);
  expect([first, last]).toEqual([START, START + 1000]);
});

test('stopped rows leave the lane, and a later run neither repeats a row nor shortens the gap', async () => {
  const clock = await injectedClock(START);
  const store = clock.store('workflows');
  const { sheet, limiter, sent, releasedAt } = await backlog({ requests: '1', per: 'hour' }, 4, { store });
  await until(async () => (await sheet.rows())[0].row_status === 'complete', 'the first row');

  expect(await sheet.post('/stop')).toEqual({ rows_stopped: 3 });
  expect(await limiter.get('/limiter')).toMatchObject({ waiting: 0, drains_at: null });
  await sheet.post('/run-all');
  await until(async () => (await limiter.get('/limiter')).waiting === 3, 'the rows to wait again');
  expect(sent()).toEqual([0]);
  expect(Date.parse((await limiter.get('/limiter')).next_release_at)).toBe(START + 3_600_000);

  await clock.runFrom(START);
  await limiter.configure({ requests: '25', per: 'second' });
  expect(smallestGapMs(await releasedAt())).toBeGreaterThanOrEqual(40);
  expect(sent()).toEqual(range(4));
});

test('a chain is no slower than its rate: each call leaves at its slot', async () => {
  const clock = await injectedClock(START);
  const store = clock.store('workflows');
  const { destination, releasedAt } = await backlog({ requests: '600', per: 'minute' }, 4, { store });
  for (const slot of [1, 2, 3]) {
    await clock.set(START + slot * 100);
    await destination.received(slot + 1);
  }

  expect((await releasedAt()).map((time) => Date.parse(time) - START)).toEqual([0, 100, 200, 300]);
});
