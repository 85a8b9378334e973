import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Queue } from 'bullmq';
import { epochMs, expectAtMost } from '../support/arrivals';
import { onCleanup } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { spawnProgram } from '../support/process';
import { freePort, redisClient, startRedis } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, range } from '../support/server';
import { until } from '../support/wait';
import { openLimit, perSecond, startLimitProxy } from './support';

const page = readFileSync(join(__dirname, '../../docs/callers.md'), 'utf8');
const REFUSAL = { status: 429, headers: { 'retry-after': '0.2' } };

/** Starts the program under a heading of the page. `shown` is the output that the page has for it. */
function startExample(heading: string, env: Record<string, string>) {
  const section = page.split('\n## ').find((text) => text.startsWith(`${heading}\n`))!;
  const [[, language, code], shown] = section.matchAll(/```(\w+)\n([^]*?)```/g);
  const [program, ...args] = language === 'js' ? [process.execPath, '--input-type=module', '-e'] : ['python3', '-c'];
  // Inside the checkout, the package can import itself by name.
  const options = { cwd: __dirname, env: { ...env, FORCE_COLOR: undefined, no_proxy: '127.0.0.1' } };
  return { ...spawnProgram(program, [...args, code], options), shown: shown?.[2] };
}

const ownStore = async () => ({ connection: (await startRedis()).url, namespace: 'rowgate' });

test('an SDK gets plain and streamed replies, never sees a refusal, and has its tokens counted', async () => {
  const events = [
    ...['Hello', 'again.'].map((content) => ({ choices: [{ delta: { content } }], usage: null })),
    { choices: [], usage: { total_tokens: 13 } },
  ];
  const stream = `${events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('')}data: [DONE]\n\n`;
  const openai = await startDestination(({ json }, index) => {
    if (index % 2 === 0) return { ...REFUSAL, body: { error: { code: 'rate_limit_exceeded' } } };
    if (json.stream) return { headers: { 'content-type': 'text/event-stream' }, body: stream };
    return { body: { choices: [{ message: { content: 'Hello there.' } }], usage: { total_tokens: 12 } } };
  });
  const env = { REDIS_URL: (await ownStore()).connection, OPENAI_BASE_URL: openai.url, OPENAI_API_KEY: 'test' };
  const example = startExample('An SDK', env);
  expect(await example.exited).toMatchObject({ code: 0, stdout: example.shown, stderr: '' });
  expect(openai.calls.map(({ status }) => status)).toEqual([429, 200, 429, 200]);
});

test('a BullMQ worker is paced, and a refusal costs its job no attempt', async () => {
  const store = await ownStore();
  await openLimit(perSecond(20), store).status();
  const api = await startDestination((_, index) => (index === 25 ? REFUSAL : {}));
  const queue = new Queue('contacts', { connection: redisClient(store.connection) });
  onCleanup(() => queue.close());
  await queue.addBulk(numberedRows(30).map((data) => ({ name: 'add', data })));
  startExample('A worker of your own', { REDIS_URL: store.connection, API_URL: api.url });
  await until(async () => (await queue.getCompletedCount()) === 30, 'the jobs to complete');
  expect(api.calls).toHaveLength(31);
  expectAtMost(api.calls, 21);
});

test('a web handler of high priority gets the next slot, beside 10,000 rows of low priority', async () => {
  const [store, api, port] = await Promise.all([ownStore(), startDestination(), freePort()]);
  const { limit, ...server } = await startLimitProxy(perSecond(2), store);
  const steps = [limiterStep({ shared_limit: 'api', priority: 'low' }), callStep(api.url)];
  const sheet = await server.api.build({ columns: [N_COLUMN], steps });
  const handler = startExample('A web handler', { REDIS_URL: store.connection, API_URL: api.url, PORT: `${port}` });
  await sheet.addRows(numberedRows(10_020));
  await until(async () => (await limit.status()).waiting > 10_000 && handler.output.stdout, 'the rows and the handler');
  await fetch(`http://127.0.0.1:${port}`);

  const before = (await api.received(api.calls.length + 1)).length;
  expect((await fetch(`http://127.0.0.1:${port}`)).status).toBe(200);
  expect(api.calls[before].url).toBe('/search');
  await limit.pause();
  const late = await fetch(`http://127.0.0.1:${port}`);
  expect([late.status, late.headers.get('retry-after')]).toEqual([503, '1']);
});

test('when one of three processes is killed with thousands of calls waiting, the others take up the rate', async () => {
  const RATE = 40;
  const [store, api] = await Promise.all([ownStore(), startDestination()]);
  const limit = openLimit(perSecond(RATE), store);
  await limit.pause();
  const processes = range(3).map((n) =>
    startExample('Several processes', { REDIS_URL: store.connection, API_URL: `${api.url}/${n}` }),
  );
  await limit.untilStatus({ waiting: 9000 });
  await limit.resume();
  await until(() => range(3).every((n) => api.calls.some(({ url }) => url === `/${n}/pages/10`)), 'calls of all three');
  await processes[0].stop('SIGKILL');

  const killedAtMs = epochMs();
  await until(async () => (await limit.status()).members.length === 2, 'the dead member to go', 6000);
  const after = api.calls.filter(({ atMs }) => atMs > killedAtMs);
  // Had its third been left unused, this would be 0.67.
  expect(after.length / (((after.at(-1)!.atMs - killedAtMs) * RATE) / 1000)).toBeGreaterThan(0.85);
  expectAtMost(api.calls, RATE + 1);
});

test("a killed process's places in flight are free within 5 s", async () => {
  const [store, api] = await Promise.all([ownStore(), startDestination(() => 'hang')]);
  const limit = openLimit(perSecond(100, { max_in_flight: 2 }), store);
  await limit.status();
  const example = startExample('Several processes', { REDIS_URL: store.connection, API_URL: api.url });
  await api.received(2);
  await expect(limit.schedule(() => 'went', { maxWaitMs: 100 })).rejects.toMatchObject({ code: 'wait_too_long' });
  await example.stop('SIGKILL');
  expect(await limit.schedule(() => 'went', { maxWaitMs: 5000 })).toBe('went');
});

test('a Python script changes nothing but its base URL', async () => {
  const api = await startDestination(({ json }, index) =>
    index === 0 ? REFUSAL : { status: 201, body: { added: json.name } },
  );
  const { proxyUrl } = await startLimitProxy(perSecond(10, { upstream: `${api.url}/v1` }));
  const example = startExample('Any language', { API_URL: proxyUrl });
  expect(await example.exited).toMatchObject({ code: 0, stdout: example.shown, stderr: '' });
  const seen = api.calls.map(({ url, headers }) => [url, headers.authorization]);
  expect(seen).toEqual(Array(3).fill(['/v1/contacts?notify=no', 'Bearer my-own-key']));
});
