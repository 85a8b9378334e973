import { Store } from '../../src/store/store';
import { startDestination, type Reply, type Script } from '../support/destination';
import { freshStore, REFUSE_WRITES, redisClient, startRedis } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { until } from '../support/wait';

const FASTEST = { requests: '25', per: 'second' };
const ECHO = 'text of a row';
const WARNING = 40;

/** Two servers on one namespace, with one alert address. */
async function twoServers(options = freshStore(), hookScript?: Script) {
  const hook = await startDestination(hookScript);
  const start = () => startTestServer(new Store(options, 'workflows'), `${hook.url}/secret-path`);
  const servers = [await start(), await start()];
  const logs = () => servers.flatMap((server) => server.logs);
  return {
    api: servers[0].api,
    hook,
    logs,
    warnings: () => logs().filter(({ level, event }) => level === WARNING && event),
  };
}

const NO_CREDIT = { status: 429, body: { error: { code: 'insufficient_quota', message: ECHO } } };
const LONG_WAIT = { status: 429, headers: { 'retry-after': '301' }, body: ECHO };

test.each<[string, string, object, Reply]>([
  ['ten failed rows', 'limiter_paused', FASTEST, { status: 401, body: ECHO }],
  ['no credit', 'limiter_paused', FASTEST, NO_CREDIT],
  ['no credit for any key', 'lane_paused', { ...FASTEST, key: '.n' }, NO_CREDIT],
  ['a long wait for every key', 'long_hold', { ...FASTEST, key: '.n' }, LONG_WAIT],
  ['a long wait under a shared limit', 'long_hold', { shared_limit: 'crm' }, LONG_WAIT],
])('%s is logged and posted once, as %s, without the reply', async (_, event, inputs, reply) => {
  const [{ api, hook, logs, warnings }, destination] = await Promise.all([twoServers(), startDestination(() => reply)]);
  await api.request('PUT', '/shared-limits/crm', { rules: [{ max: 100, per: 'second' }] });
  const steps = [limiterStep(inputs), callStep(destination.url)];
  const sheet = await api.build({ name: 'Leads <!channel>', columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(15));
  await until(() => hook.calls.length > 0, 'the alert');
  await until(async () => (await sheet.steps[0].get('/limiter')).in_flight === 0, 'the calls to end');

  expect(warnings()).toEqual([expect.objectContaining({ event })]);
  expect(hook.calls.map(({ json }) => json)).toEqual([
    expect.objectContaining({ event, text: expect.stringMatching(/^rowgate: [^<]*HTTP 4/) }),
  ]);
  expect(JSON.stringify([logs(), hook.calls[0].body])).not.toContain(ECHO);
});

test('sixty limiters that pause together are all posted, to an address that is slow to answer', async () => {
  const [{ api, hook }, destination] = await Promise.all([
    twoServers(freshStore(), () => 'hang'),
    startDestination(() => NO_CREDIT),
  ]);
  const steps = [limiterStep(FASTEST), callStep(destination.url)];
  const sheets = await Promise.all(range(60).map(() => api.build({ columns: [N_COLUMN], steps })));
  await Promise.all(sheets.map((sheet) => sheet.addRows(numberedRows(1))));
  await hook.received(60);
  await hook.stop();

  expect(new Set(hook.calls.map(({ json }) => json.workflow_id)).size).toBe(60);
});

test('a pause by hand, and a hold of five minutes, raise no alert', async () => {
  const [{ api, warnings }, destination] = await Promise.all([
    twoServers(),
    startDestination(() => ({ status: 429, headers: { 'retry-after': '300' } })),
  ]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(FASTEST), callStep(destination.url)] });
  await sheet.addRows(numberedRows(1));
  await until(async () => (await sheet.steps[0].get('/limiter')).held_until, 'the hold');
  await sheet.steps[0].post('/pause');
  await sheet.get('/summary');

  expect(warnings()).toEqual([]);
});

test('when Redis refuses writes, each process logs it and one posts it', async () => {
  const redis = await startRedis();
  const { hook, warnings } = await twoServers({ connection: redis.url, namespace: 'ops' });
  const client = redisClient(redis.url);
  await until(async () => (await client.zcard('rowgate:{ops}:shared:leases')) === 2, 'both to have a lease');
  const end = await REFUSE_WRITES.NOREPLICAS(redis);
  await until(() => warnings().length === 2 && hook.calls.length > 0, 'the warnings and the alert');
  await end();
  await client.ping();

  expect(hook.calls.map(({ json }) => json.event)).toEqual(['redis_refuses_writes']);
  expect(hook.calls[0].json.text).toContain('NOREPLICAS');
});

test('an alert address that fails holds up no row, and is not named in the log', async () => {
  let answer!: (reply: Reply) => void;
  const answered = new Promise<Reply>((resolve) => (answer = resolve));
  const [{ api, hook, logs }, destination] = await Promise.all([
    twoServers(freshStore(), () => answered),
    startDestination((_, index) => (index === 0 ? NO_CREDIT : undefined)),
  ]);
  const sheet = await api.build({ columns: [N_COLUMN], steps: [limiterStep(FASTEST), callStep(destination.url)] });
  await sheet.addRows(numberedRows(3));
  await until(() => hook.calls.length > 0, 'the alert');
  await sheet.steps[0].post('/resume');
  await sheet.finished();
  answer({ status: 500 });

  await until(
    () => logs().some(({ msg }) => msg === 'An alert could not be posted: HTTP 500'),
    'the failure to be logged',
  );
  expect(JSON.stringify(logs())).not.toContain('secret-path');
});
