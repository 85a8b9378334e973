import { Store } from '../../src/store/store';
import { FASTEST, frozenChain, GAP_MS, paced } from '../http/support';
import { startDestination } from '../support/destination';
import { freshStore, redisClient } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';

const withDelay = (url: string) => paced(url).toSpliced(1, 0, { action_id: 'delay_step', inputs: { time: '1' } });

test('when a delay is deleted, the rows behind it and the new rows share one pace, in order', async () => {
  const { sheet, destination, status, advance, settled, nextSlot } = await frozenChain(undefined, withDelay);
  await sheet.addRows(numberedRows(4));
  for (let slot = 0; slot < 3; slot++) await nextSlot();
  await advance(2000);
  await until(async () => destination.calls.length === 1 && (await status()).waiting === 3, 'the rows to wake');
  await sheet.steps[1].delete();
  await sheet.addRows(numberedRows(3, 4));
  await until(async () => (await status()).waiting === 6, 'the new rows to wait');
  await settled();

  for (let sent = 1; sent < 7; sent++) {
    expect(destination.calls).toHaveLength(sent);
    expect(await nextSlot()).toBe(GAP_MS);
  }
  expect(destination.calls.map(({ json }) => json.n)).toEqual([0, 1, 2, 3, 4, 5, 6]);
});

test('rows still go after a call is put in front of the one behind the delay', async () => {
  const { sheet, destination, status, advance, nextSlot, run } = await frozenChain(undefined, withDelay);
  await sheet.steps[0].configure({ key: 'one', daily_limit: '100' });
  await sheet.addRows(numberedRows(3));
  await nextSlot();
  await sheet.steps[0].post('/pause');
  await advance(2000);
  await until(async () => (await status()).waiting === 3, 'the rows to wake');
  await sheet.steps[0].post('/resume');
  await until(() => destination.calls.length === 1, 'the first call');
  await sheet.steps[0].post('/pause');
  const { action_instance_id } = await sheet.post('/actions/add', {
    action_id: 'http_api_call',
    after: 'delay_step_1',
  });
  await sheet.step(action_instance_id).configure(callStep(destination.url).inputs);
  await sheet.steps[0].post('/resume');
  await run();

  expect((await sheet.finished()).map((row) => row.row_status)).toEqual(Array(3).fill('complete'));
});

test('a keyed lane whose second call outlasts the gap is forgotten in the end', async () => {
  const store = new Store(freshStore(), 'workflows');
  const redis = redisClient();
  const laneKeys = () => redis.keys(`${store.prefix}limiter:*`);
  let keysDuringCall: string[] | undefined;
  const [{ api }, destination] = await Promise.all([
    startTestServer(store),
    startDestination(async ({ url }) => {
      keysDuringCall ??= await laneKeys();
      return { delayMs: url === '/slow' ? 600 : 0 };
    }),
  ]);
  const steps = [
    limiterStep({ ...FASTEST, key: '.n' }),
    callStep(destination.url),
    callStep(`${destination.url}/slow`),
  ];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(3));
  await sheet.finished();

  expect(keysDuringCall).toContainEqual(expect.stringContaining(':lanes'));
  await until(async () => (await laneKeys()).length === 0, 'the lanes to go');
});
