import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { Store } from '../../src/store/store';
import { onCleanup } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { RELEASE, startProxy } from '../support/proxy';
import { freshStore, redisClient, redisUrl, startRedis } from '../support/redis';
import { API_KEY, callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { HEAVY_TEST_MS, until } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

function promtool(args: string[], input?: string) {
  const { status, stdout, stderr, error } = spawnSync('promtool', args, { input, encoding: 'utf8' });
  expect({ status, said: error?.message ?? stdout + stderr }).toMatchObject({ status: 0 });
}

const scrape = async (url: string) =>
  (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${API_KEY}` } })).text();

function valueOf(text: string, name: string, label = ''): number | undefined {
  const line = text.split('\n').find((one) => one.startsWith(`rowgate_${name}{`) && one.includes(label));
  return line === undefined ? undefined : Number(line.split(' ').at(-1));
}

test('the metrics tell what happened, in a form that Prometheus takes, and name no key', async () => {
  const [{ api, url }, destination] = await Promise.all([
    startTestServer(),
    startDestination(({ json }) => (json.n === 1 ? { status: 504 } : undefined)),
  ]);
  const rules = [
    { max: 100, per: 'second' },
    { max: 3, per: 'day' },
  ];
  await api.request('PUT', '/shared-limits/crm', { rules });
  const sheet = await api.build({
    name: 'A "quoted"\\ name',
    columns: [N_COLUMN],
    steps: [
      { action_id: 'throttle', inputs: { limit: '5', window: '1h' } },
      limiterStep({ shared_limit: 'crm', key: 'customer-x' }),
      callStep(destination.url),
    ],
  });
  const startedAt = Date.now();
  await sheet.addRows(numberedRows(9));
  await until(async () => (await sheet.get('/summary')).rows.running === 2, 'the day to be used up');
  await sheet.steps[1].post('/pause');
  const text = await scrape(url);

  promtool(['check', 'metrics'], text);
  const names = ['released_total', 'waiting', 'in_flight', 'paused', 'dropped_total', 'shared_limit_learned_ratio'];
  expect(names.map((name) => valueOf(text, name))).toEqual([3, 2, 0, 1, 4, 1]);
  expect(['complete', 'fail', 'slow_down'].map((verdict) => valueOf(text, 'calls_total', verdict))).toEqual([2, 1, 0]);
  expect(valueOf(text, 'shared_limit_used_ratio', '3 calls per day')).toBe(1);
  expect(valueOf(text, 'oldest_wait_seconds')).toBeGreaterThan(0);
  expect(valueOf(text, 'oldest_wait_seconds')).toBeLessThanOrEqual((Date.now() - startedAt) / 1000);
  expect(text).not.toContain('customer-x');

  await api.delete(`/workflows/${sheet.id}`);
  expect(await scrape(url)).not.toContain(sheet.id);
});

test('the metric and the API agree that a limiter is paused when its only lane has paused itself', async () => {
  const [{ api, url }, destination] = await Promise.all([
    startTestServer(),
    startDestination(() => ({ status: 429, body: { error: { code: 'insufficient_quota' } } })),
  ]);
  const steps = [limiterStep({ requests: '1', per: 'hour', key: 'customer-x' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(2));
  await until(async () => (await sheet.steps[0].get('/limiter')).paused, 'the lane to pause');

  const text = await scrape(url);
  expect([valueOf(text, 'paused'), valueOf(text, 'paused_lanes')]).toEqual([1, 1]);
});

test('the oldest wait is not that of a row whose call is under way', async () => {
  let answer!: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));
  const [{ api, url }, destination] = await Promise.all([startTestServer(), startDestination(() => answered)]);
  onCleanup(answer);
  const steps = [limiterStep({ requests: '1', per: 'hour' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  const oldestWait = async () => valueOf(await scrape(url), 'oldest_wait_seconds')!;
  await sheet.steps[0].post('/pause');
  await sheet.addRows(numberedRows(1));
  await until(async () => (await oldestWait()) > 0.5, 'the first row to have waited');
  await sheet.steps[0].post('/resume');
  await until(async () => (await sheet.get('/summary')).cells.http_api_call_1.running === 1, 'its call');

  const addedAt = Date.now();
  await sheet.addRows(numberedRows(1, 1));

  expect(await until(oldestWait, 'the second row to wait')).toBeLessThanOrEqual((Date.now() - addedAt) / 1000);
});

test('the oldest wait is not hidden by an earlier row that has only just begun to wait for its next slot', async () => {
  let answer!: () => void;
  const answered = new Promise<void>((resolve) => (answer = resolve));
  const [{ api, url }, destination] = await Promise.all([startTestServer(), startDestination(() => answered)]);
  onCleanup(answer);
  await api.request('PUT', '/shared-limits/crm', { rules: [{ max: 1, per: '24h' }] });
  const steps = [limiterStep({ shared_limit: 'crm' }), callStep(destination.url), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  const oldestWait = async () => valueOf(await scrape(url), 'oldest_wait_seconds')!;
  const cells = async () => (await sheet.get('/summary')).cells;
  await sheet.addRows(numberedRows(2));
  await until(async () => (await cells()).http_api_call_1.running === 1, "the first row's call");
  await until(async () => (await oldestWait()) > 1, 'the second row to have waited');

  answer();
  await until(async () => (await cells()).http_api_call_2.rate_limited === 1, 'the first row to wait again');

  expect(await oldestWait()).toBeGreaterThan(1);
});

test(
  'a scrape reads no more of a sheet when its backlog is long',
  async () => {
    const redis = await startRedis();
    const { api, url } = await startTestServer(new Store({ connection: redis.url }, 'workflows'));
    const steps = [limiterStep({ requests: '1', per: 'hour' }), callStep((await startDestination()).url)];
    const sheet = await api.build({ columns: [N_COLUMN], steps });
    await sheet.steps[0].post('/pause');
    const client = redisClient(redis.url);

    async function readsWith(waiting: number): Promise<string[]> {
      const waitingNow = async () => (await sheet.steps[0].get('/limiter')).waiting;
      await sheet.addRows(numberedRows(waiting - (await waitingNow())));
      await until(async () => (await waitingNow()) === waiting, 'the rows to reach the limiter', HEAVY_TEST_MS);
      const [monitor, commands] = [await client.monitor(), [] as string[]];
      onCleanup(() => monitor.disconnect());
      monitor.on('monitor', (_, args: string[]) => commands.push(args.slice(0, 2).join(' ')));
      await scrape(url);
      await client.echo('scraped');
      await until(() => commands.includes('echo scraped'), 'the monitor to catch up');
      monitor.disconnect();
      return commands.filter((command) => /:(rows$|ids$|block)/.test(command)).sort();
    }

    const withFew = await readsWith(5);
    expect(withFew).not.toEqual([]);
    // More than one block of the row index.
    expect(await readsWith(17_000)).toEqual(withFew);
  },
  HEAVY_TEST_MS,
);

test('the count of releases does not fall when one is taken back, which Prometheus would read as a reset', async () => {
  // The release is taken back after this long, and the first scrape must come before that.
  useTimings({ redisTimeoutMs: 8000 });
  const [proxy, destination] = await Promise.all([startProxy(redisUrl()), startDestination()]);
  const { api, url } = await startTestServer(new Store({ ...freshStore(), connection: proxy.url }, 'workflows'));
  const steps = [limiterStep({ requests: '1', per: 'hour' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await Promise.all([proxy.loseReply(RELEASE, 'silent'), sheet.addRows(numberedRows(1))]);
  await sheet.steps[0].post('/pause');
  expect(valueOf(await scrape(url), 'released_total')).toBe(1);

  await until(async () => (await sheet.steps[0].get('/limiter')).released === 0, 'the release to be taken back');
  expect(valueOf(await scrape(url), 'released_total')).toBe(1);

  await sheet.steps[0].post('/resume');
  await sheet.finished();
  expect(valueOf(await scrape(url), 'released_total')).toBe(1);
});

test('the metrics need the API key', async () => {
  const { url } = await startTestServer();

  expect((await fetch(`${url}/metrics`)).status).toBe(401);
});

test("the manual's alert rules are valid, and name only series that exist", async () => {
  const path = 'docs/examples/alert-rules.yml';
  promtool(['check', 'rules', path]);
  const text = await scrape((await startTestServer()).url);

  const names = readFileSync(path, 'utf8').match(/rowgate_\w+/g)!;
  expect(names.filter((name) => !text.includes(`# TYPE ${name} `))).toEqual([]);
});

test('every operation in the description has an id of its own', async () => {
  const { url } = await startTestServer();
  const { paths } = (await (await fetch(`${url}/openapi.json`)).json()) as { paths: Record<string, object> };
  const ids = Object.values(paths).flatMap((path) => Object.values(path).map(({ operationId }) => operationId));

  expect(ids).toContain('postSheetRowsList');
  expect(ids.filter((id, index) => !/^[a-zA-Z]+$/.test(id ?? '') || ids.indexOf(id) !== index)).toEqual([]);
});
