import { join } from 'node:path';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { createSharedLimit, GiveUp, type GivenUpRow } from '../../src/index';
import { onCleanup } from '../support/cleanup';
import { injectedClock } from '../support/clock';
import { FASTEST, openLimiter, recordingLimiter, refusalOf, rowsNamed } from '../support/library';
import { when } from '../support/problems';
import { spawnProgram } from '../support/process';
import { freshStore, startRedis } from '../support/redis';
import { range } from '../support/server';
import { until } from '../support/wait';

const SLOW = { requests: '1', per: 'hour' };
const VIP = when('.plan', 'is', 'vip');

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

test.each([
  ['key', '{{http_api_call_1.id}}'],
  ['key', '{{secret.KEY}}'],
  ['row_timezone', '{{zone}}'],
  ['exclude', when('plan', 'is', 'vip')],
  ['exclude', when('.plan', 'is', '{{filter_1.plan}}')],
  ['cost', [{ name: 'tokens', value: '{{reply.tokens}}' }]],
])('configure refuses %s: %j, which does not read the row, and stores nothing', async (name, value) => {
  const limiter = openLimiter();
  await expect(limiter.configure('crm', { inputs: { ...SLOW, [name]: value } })).rejects.toEqual(refusalOf(name));
  await expect(limiter.status('crm')).rejects.toMatchObject({ code: 'not_configured' });
});

test("key reads the data by its exact name or as a sheet would, and the row's own key goes first", async () => {
  const { limiter, calls, received } = await recordingLimiter({ ...SLOW, key: '.userInfo.id' });
  await limiter.submit('crm', [
    { rowId: 'a', data: { userinfo: { id: 0 }, userInfo: { id: 1 }, USERINFO: { id: 0 } } },
    { rowId: 'b', data: { ' UserInfo': { id: 2 } } },
    { rowId: 'c', key: 'own', data: { userInfo: { id: 1 } } },
    { rowId: 'd' },
    { rowId: 'e', key: null, data: { userInfo: { id: 1 } } },
  ]);
  await received(4);

  expect(Object.fromEntries(calls.map(({ rowId, key }) => [rowId, key]))).toEqual({
    a: '1',
    b: '2',
    c: 'own',
    d: undefined,
  });
  expect(await limiter.position('crm', 'e')).toMatchObject({ position: 1 });
});

test('submit follows a change that another instance has made, and does not refuse by outdated inputs', async () => {
  const store = freshStore();
  const { limiter, calls, received } = await recordingLimiter({ ...FASTEST, row_timezone: '.zone' }, store);
  const other = openLimiter(store);
  await limiter.submit('crm', rowsNamed('a'));
  await other.configure('crm', { inputs: { key: '.app' } });
  await limiter.submit('crm', [{ rowId: 'b', data: { app: 'web' } }]);
  await other.configure('crm', { inputs: { row_timezone: null } });
  await limiter.submit('crm', [{ rowId: 'c', data: { app: 'web', zone: 'Mars' } }]);
  await received(3);

  expect(calls.map(({ key }) => key).sort()).toEqual(['web', 'web', undefined]);
});

test('an excluded row goes at once with no slot, outlives its submitter, and is tried again', async () => {
  const store = freshStore();
  const inputs = { ...SLOW, key: '.app', exclude: VIP, row_timezone: '.zone' };
  const submitter = openLimiter(store);
  await submitter.configure('crm', { inputs });
  await submitter.pause('crm');
  const rows = [
    { rowId: 'paced', data: { app: 'web' } },
    { rowId: 'vip', data: { app: 'web', plan: 'VIP', zone: 'Mars' } },
  ];
  await submitter.submit('crm', rows);
  expect(await submitter.submit('crm', rows)).toEqual({ added: 0, duplicates: 2 });
  await submitter.close();

  const onRelease = ({ rowId, attempt }) => (rowId === 'vip' && attempt === 1 ? Promise.reject(new Error()) : 0);
  const { limiter, calls, received } = await recordingLimiter({}, { ...store, onRelease });
  await received(2);
  await limiter.resume('crm');
  await received(3);

  expect(calls.map(({ rowId, key, attempt }) => `${rowId} ${key} ${attempt}`)).toEqual([
    'vip web 1',
    'vip web 2',
    'paced web 1',
  ]);
});

test('a flood of excluded rows does not keep the others from their slots', async () => {
  const store = freshStore();
  const submitter = openLimiter(store);
  const inputs = { ...SLOW, exclude: VIP };
  await submitter.configure('crm', { inputs });
  const flood = range(1000).map((n) => ({ rowId: `vip ${n}`, data: { plan: 'vip' } }));
  await submitter.submit('crm', [...flood, { rowId: 'paced' }]);

  const { rowIds, idle } = await recordingLimiter(inputs, store);
  await idle();

  expect(rowIds()).toHaveLength(1001);
  expect(rowIds().indexOf('paced')).toBeLessThan(500);
});

test("cost is read from the data, the row's own goes first, and a bad cost or zone stores no row", async () => {
  const store = freshStore();
  const shared = createSharedLimit({
    ...store,
    name: 'llm',
    settings: { rules: [{ max: 1000, per: 'second', of: 'tokens' }] },
  });
  onCleanup(() => shared.close());
  const errors: string[] = [];
  const { limiter, rowIds, idle } = await recordingLimiter(
    { shared_limit: 'llm', cost: [{ name: 'tokens', value: '{{input.size}}' }], row_timezone: '.zone' },
    { ...store, onGiveUp: ({ rowId, error }) => errors.push(`${rowId} ${(error as any).code}`) },
  );
  const small = { rowId: 'small', data: { size: 1 } };
  const bad = [
    { rowId: 'x', data: { size: 'many' } },
    { rowId: 'y', data: { size: 1, zone: 'Mars' } },
  ];
  await expect(limiter.submit('crm', [small, ...bad])).rejects.toMatchObject({
    errors: [
      { field: 'cost', message: expect.stringMatching(/^rows\[1\].*"many"/) },
      { field: 'row_timezone', message: expect.stringMatching(/^rows\[2\].*"Mars"/) },
    ],
  });
  const more = [
    { rowId: 'large', data: { size: 5000 } },
    { rowId: 'own', cost: { tokens: 1 }, data: { size: 'many' } },
  ];
  expect(await limiter.submit('crm', [small, ...more])).toEqual({ added: 3, duplicates: 0 });
  await idle();

  expect([rowIds(), errors]).toEqual([['small', 'own'], ['large cost_too_high']]);
});

test('a row goes in its own hours, and one that outlasts max_wait goes to onGiveUp', async () => {
  const clock = await injectedClock('2030-01-07T01:00:00Z');
  const givenUp: GivenUpRow[] = [];
  const { limiter, rowIds, received, idle } = await recordingLimiter(
    { ...FASTEST, send_hours: '09:00-17:00', timezone: 'UTC', row_timezone: '.zone', max_wait: '2h' },
    { onGiveUp: (row) => givenUp.push(row) },
    clock.store('library'),
  );
  await limiter.submit('crm', [
    { rowId: 'london', data: { zone: 'Europe/London' } },
    { rowId: 'tokyo', data: { zone: 'asia/tokyo' } },
  ]);
  await received(1);
  await clock.runFrom('2030-01-07T03:00:00Z');

  expect(await idle()).toMatchObject({ released: 1, given_up: 0 });
  expect(rowIds()).toEqual(['tokyo']);
  expect(givenUp).toMatchObject([{ rowId: 'london', released_at: '', attempt: 0, error: { code: 'wait_too_long' } }]);
});

test('givenUp lists each kept row once, over many pages, and no waiting row', async () => {
  const fail = () => Promise.reject(new GiveUp(new Error('no')));
  const { limiter } = await recordingLimiter(
    { ...SLOW, key: '.app', exclude: VIP },
    { onRelease: fail, onGiveUp: fail, onError() {} },
  );
  expect(await all(limiter.givenUp('crm'))).toEqual([]);
  const rows = range(250).map((n) => ({ rowId: `r${n}`, data: { plan: 'vip', app: `a${n}`, pad: 'x'.repeat(70) } }));
  await limiter.submit('crm', [...rows, ...rowsNamed('bare', 'waits')]);
  await until(async () => (await limiter.status('crm')).given_up === 251, 'the rows to be given up');

  const kept = await all(limiter.givenUp('crm'));
  expect(kept).toHaveLength(251);
  expect(new Set(kept)).toEqual(new Set([{ rowId: 'bare' }, ...rows.map((row) => ({ ...row, key: row.data.app }))]));
  await expect(all(limiter.givenUp('other'))).rejects.toMatchObject({ code: 'not_configured' });
});

test("the BullMQ example keeps a waiting row's next job blocked, and unblocks it with released_at", async () => {
  const { url } = await startRedis(['--appendonly', 'yes']);
  const limiter = openLimiter({ connection: url, namespace: 'my-engine' });
  await limiter.configure('step-1', { inputs: SLOW });
  await limiter.pause('step-1');
  const connection = new Redis(url);
  const sends = new Queue('send', { connection });
  onCleanup(() => sends.close().then(() => connection.disconnect()));
  const example = join(__dirname, '../../docs/examples/bullmq-flow.mjs');
  const { exited } = spawnProgram(process.execPath, [example], { env: { REDIS_URL: url } });

  await until(async () => (await limiter.status('step-1')).released === 1, 'the excluded row');
  await until(async () => !(await sends.getJob('dev')), 'its job to end');
  await until(async () => (await limiter.status('step-1')).waiting === 3, 'the others to wait');
  for (const rowId of ['ana', 'ben', 'cai']) expect(await sends.getJobState(rowId)).toBe('waiting-children');
  await limiter.resume('step-1');
  const { code, stdout, stderr } = await exited;

  const lines = [...stdout.matchAll(/(\w+) was released at (\S+)/g)];
  const at = Object.fromEntries(lines.map(([, rowId, time]) => [rowId, Date.parse(time)]));
  expect({ code, stderr, rows: lines.length }).toEqual({ code: 0, stderr: '', rows: 4 });
  expect(at.ben - at.ana).toBeGreaterThanOrEqual(500);
  expect(at.cai).toBeLessThan(at.ben);
  expect(at.dev).toBeLessThan(at.ana);
});
