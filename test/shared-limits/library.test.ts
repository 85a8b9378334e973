import { createSharedLimit, type SharedLimitOptions } from '../../src';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { openLimiter, refusalOf } from '../support/library';
import { freshStore, redisClient, startRedis } from '../support/redis';
import { startTestServer } from '../support/server';

const perSecond = (max: number) => ({ rules: [{ max, per: 'second' }] });

/** A server and library instances in one namespace. */
async function setUp() {
  const store = freshStore();
  const { api } = await startTestServer(new Store(store, 'workflows'));
  const reports: string[] = [];
  function open(settings?: SharedLimitOptions['settings']) {
    const limit = createSharedLimit({
      ...store,
      name: 'crm',
      settings,
      onError: ({ message }) => reports.push(message),
    });
    onCleanup(limit.close);
    return limit;
  }
  /** What is stored after a program has started with these settings. */
  async function afterStart(settings: SharedLimitOptions['settings']) {
    await open(settings).status();
    return (await api.get('/shared-limits/crm')).settings;
  }
  return { store, api, reports, open, afterStart };
}

test('the methods act on the limit that the routes show', async () => {
  const { api, open } = await setUp();
  const limit = open();
  await expect(limit.status()).rejects.toMatchObject({ code: 'not_configured' });
  const configured = await limit.configure(perSecond(5));
  expect(await api.get('/shared-limits/crm')).toEqual({ ...configured, revision: expect.any(String) });
  await expect(limit.configure(perSecond(0))).rejects.toEqual(refusalOf('rules'));
  await limit.pause();
  expect(await limit.status()).toEqual({ ...(await api.get('/shared-limits/crm')).status, paused: true });
  expect((await limit.resume()).status.paused).toBe(false);
  await limit.remove();
  expect(await api.get('/shared-limits')).toEqual([]);
  await limit.close();
  await expect(limit.status()).rejects.toMatchObject({ code: 'closed' });
});

test('bad options are thrown at once, all together', () => {
  const options = { ...freshStore(), name: 'a b', settings: { rules: [] }, onError: 'log' as never };
  expect(() => createSharedLimit(options)).toThrow(refusalOf('name', 'rules', 'onError'));
});

test("a restart keeps an operator's change and reports it; a changed declaration is stored", async () => {
  const { api, reports, afterStart } = await setUp();
  expect(await afterStart(perSecond(5))).toEqual(perSecond(5));
  expect(await afterStart({ rules: [{ per: 'Second', max: '5' }] })).toEqual(perSecond(5));
  expect(reports).toEqual([]);

  const changed = { ...perSecond(2), max_in_flight: 3 };
  await api.put('/shared-limits/crm', changed);
  expect(await afterStart(perSecond(5))).toEqual(changed);
  expect(reports).toEqual([expect.stringMatching(/crm.*rules.*"max":2.*"max":5/)]);

  expect(await afterStart(perSecond(6))).toEqual({ ...perSecond(6), max_in_flight: 3 });
  expect(await afterStart({ ...perSecond(6), max_in_flight: null })).toEqual(perSecond(6));
  expect(reports).toHaveLength(1);
});

test("two programs that declare different keys do not undo an operator's change in turn", async () => {
  const { api, afterStart } = await setUp();
  const declarations = [perSecond(5), { ...perSecond(5), learn: false }];
  for (const declaration of declarations) await afterStart(declaration);
  await api.put('/shared-limits/crm', perSecond(2));
  for (const declaration of declarations) expect(await afterStart(declaration)).toEqual(perSecond(2));
});

test('a limiter can name a limit on the line after it was created, and no other', async () => {
  const { store, open } = await setUp();
  const limiter = openLimiter(store);
  const name = (shared_limit: string) => limiter.configure('mail', { inputs: { shared_limit } });
  await expect(name('crm')).rejects.toEqual(refusalOf('shared_limit'));
  open(perSecond(5));
  expect(await name('crm')).toMatchObject({ missing_inputs: [], warnings: [] });
});

test('settings that found Redis away are stored by the next call', async () => {
  const redis = await startRedis();
  await redis.kill();
  const limit = createSharedLimit({ connection: redis.url, name: 'crm', settings: perSecond(5), onError() {} });
  onCleanup(limit.close);
  await expect(limit.status()).rejects.toMatchObject({ code: 'store_unavailable' });
  await redis.start();
  expect(await limit.status()).toMatchObject({ used: [0] });
});

test("it leaves the library's and the workflows' data in their old format", async () => {
  const [store, redis] = [freshStore(), redisClient()];
  const keys = ['library', 'workflows'].map((area) => `rowgate:{${store.namespace}}:${area}:format`);
  for (const key of keys) await redis.set(key, 1);
  const limit = createSharedLimit({ ...store, name: 'crm', settings: perSecond(5) });
  onCleanup(limit.close);
  await limit.status();
  expect(await redis.mget(keys)).toEqual(['1', '1']);
});
