import { drivenGate, ID } from '../support/driven-gate';
import { FASTEST, recordingLimiter } from '../support/library';
import { freshStore, redisClient } from '../support/redis';
import { limiterStep, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

const START = Date.parse('2030-01-07T12:00:00Z');
const HOURLY = { requests: '1', per: 'hour' };
const oneRowForEachKey = (count: number) => range(count).map((n) => ({ rowId: `r${n}`, key: `k${n}`, data: n }));

test('behind 1,000 rows for one key, a row for another goes at once', async () => {
  const gate = await drivenGate(HOURLY, START);
  await gate.add(1000, 'A');
  await gate.runUntil(START + 10);
  await gate.add(1, 'B');
  await gate.settle();

  expect(gate.order()).toEqual([0, 1000]);
  expect(gate.offsets()).toEqual([0, 10]);
});

test('a change of rate reaches every one of many waiting lanes', async () => {
  const gate = await drivenGate(HOURLY, START);
  for (const n of range(700)) await gate.add(2, `k${n}`);
  await gate.settle();
  await gate.limiter.configure(ID, { inputs: { per: 'second' } });
  await gate.runUntil(START + 1075);

  expect(gate.offsets()).toEqual([...Array(700).fill(0), ...Array(700).fill(1075)]);
});

test('once 3,000 keys have drained and their gap is over, Redis keeps nothing of them', async () => {
  const [store, redis] = [freshStore(), redisClient()];
  const { limiter, calls, idle } = await recordingLimiter(FASTEST, store);
  await limiter.submit('crm', oneRowForEachKey(3000));
  await idle();
  expect(new Set(calls.map((call) => call.key)).size).toBe(3000);

  const keys = () => redis.keys(`*${store.namespace}*`);
  await until(async () => !(await keys()).some((key) => /:limiter:|:flights$/.test(key)), 'the lanes to be forgotten');
  expect((await keys()).length).toBeLessThan(20);
});

test('while one limiter works through a flood of new keys, another misses no slot', async () => {
  const gate = await drivenGate(FASTEST, START);
  await gate.limiter.configure('flood', { inputs: FASTEST });
  gate.ownToo('flood');
  await gate.add(11);
  await gate.settle();
  await gate.limiter.submit('flood', oneRowForEachKey(10_000));
  for (const slot of range(10, 1)) {
    await gate.setClock(START + slot * 40);
    await gate.turn();
  }

  const steady = gate.released.filter((release) => release.limiterId === ID);
  expect(steady.map((release) => release.slotAt - START)).toEqual(range(11).map((slot) => slot * 40));
  const flood = await gate.limiter.status('flood');
  expect(flood.released).toBeGreaterThan(0);
  expect(flood.waiting).toBeGreaterThan(0);
});

describe('in a workflow', () => {
  async function cellsAfter(inputs: object, rows: object[], releases: number) {
    const { api } = await startTestServer();
    const columns = ['account', 'tier', { name: 'user', type: 'json' }];
    const sheet = await api.build({ columns, steps: [limiterStep({ ...HOURLY, ...inputs })] });
    await sheet.addRows(rows);
    const cells = await until(async () => {
      const found = (await sheet.rows()).map((row) => row.cells.rate_limiter_1);
      const ended = found.filter((cell) => ['complete', 'failed'].includes(cell?.status));
      return ended.length >= releases && found.every((cell) => cell?.position || ended.includes(cell)) && found;
    }, `${releases} rows to leave the limiter`);
    return { sheet, cells, places: cells.map((cell) => cell.position ?? cell.status) };
  }

  test.each(['{{input.account}}', '.account'])('key %s gives a lane a value, and one for none', async (key) => {
    const rows = [
      { account: 'a' },
      { account: 'b' },
      { account: 'a' },
      { account: '' },
      { tier: 'x' },
      { account: 'a' },
    ];
    const { places } = await cellsAfter({ key }, rows, 3);

    expect(places).toEqual(['complete', 'complete', 1, 'complete', 1, 2]);
  });

  test('a key may name a field inside an input', async () => {
    const rows = [1, 2, 1].map((id) => ({ user: { id } }));

    expect((await cellsAfter({ key: '.user.id' }, rows, 2)).places).toEqual(['complete', 'complete', 1]);
  });

  test('a row whose key is too long fails and names the input, and the others go on', async () => {
    const { cells } = await cellsAfter({ key: '.account' }, [{ account: 'x'.repeat(513) }, { account: 'a' }], 2);

    expect(cells).toMatchObject([
      { status: 'failed', error: expect.stringMatching(/key.*512/) },
      { status: 'complete' },
    ]);
  });

  test('an excluded row completes at once with its time, and uses no slot', async () => {
    const exclude = [{ conditions: [{ variable: '.tier', operator: 'is', values: ['vip'] }] }];
    const rows = ['vip', 'basic', 'basic', 'VIP'].map((tier) => ({ tier }));
    const { sheet, cells, places } = await cellsAfter({ exclude }, rows, 3);

    expect(places).toEqual(['complete', 'complete', 1, 'complete']);
    expect(cells[3].outputs?.released_at).toMatch(/^\d{4}-.*\.\d{3}Z$/);
    expect(await sheet.steps[0].get('/limiter')).toMatchObject({ released: 1, waiting: 1 });
  });

  test('the key cannot change while rows wait', async () => {
    const { sheet } = await cellsAfter({ key: '.account' }, [{ account: 'a' }, { account: 'a' }], 1);
    const change = () => sheet.steps[0].request('PATCH', '', { inputs: { key: '.tier' } });

    expect((await change()).status).toBe(409);
    await sheet.post('/stop');
    expect((await change()).status).toBe(200);
  });
});

test('a turn carries a bounded number of bytes, and small rows pass the large ones', async () => {
  const gate = await drivenGate({ requests: '1', per: 'second' }, '2030-01-07T12:00:00Z');
  const large = Array.from({ length: 20 }, (_, n) => ({ rowId: `${n}`, key: `${n}`, data: 'x'.repeat(250_000) }));
  await gate.limiter.submit(ID, large);
  await gate.limiter.configure('small', { inputs: { requests: '1', per: 'second' } });
  await gate.limiter.submit('small', [{ rowId: 'small', data: 1 }]);
  gate.ownToo('small');
  while (gate.released.length === 0) await gate.turn();

  expect(gate.released.map(({ limiterId }) => limiterId)).toEqual([ID, ID, 'small']);
  await gate.settle();
  expect(gate.released).toHaveLength(21);
});
