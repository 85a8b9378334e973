import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import pino from 'pino';
import { startLocalRedis } from '../../src/local-redis/local-redis';
import { Store } from '../../src/store/store';
import { limiter, numbers, startJob } from '../run/job';
import { onCleanup, tempDir } from '../support/cleanup';
import { startCommand } from '../support/command';
import { startDestination } from '../support/destination';
import type { SpawnOptions } from '../support/process';
import { freshNamespace, redisClient, redisUrl } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';

const HOURLY = { requests: '1', per: 'hour' };

function terminalAt(where: SpawnOptions) {
  const rowgate = (...args: string[]) => startCommand(args, where).exited;
  return { rowgate, status: async () => JSON.parse((await rowgate('status', '--json')).stdout) };
}

async function setUp(namespace = freshNamespace()) {
  const [server, destination] = await Promise.all([
    startTestServer(new Store({ connection: redisUrl(), namespace }, 'workflows')),
    startDestination(),
  ]);
  const build = (name: string, inputs: object) =>
    server.api.build({ name, columns: [N_COLUMN], steps: [limiterStep(inputs), callStep(destination.url)] });
  return {
    ...server,
    destination,
    build,
    ...terminalAt({ env: { REDIS_URL: redisUrl(), ROWGATE_NAMESPACE: namespace } }),
  };
}

test('status says how many wait, for what, the next release and the end, in words and as data', async () => {
  const { api, build, rowgate, status } = await setUp();
  await api.put('/shared-limits/crm', { rules: [{ max: 1, per: 'hour' }] });
  const [own, member] = [await build('Own', HOURLY), await build('Member', { shared_limit: 'crm' })];
  await Promise.all([own.addRows(numberedRows(3)), member.addRows(numberedRows(4))]);
  for (const sheet of [own, member])
    await until(async () => (await sheet.get('/summary')).rows.complete === 1, 'a row');

  const [ofOwn, ofMember] = [await own.steps[0].get('/limiter'), await member.steps[0].get('/limiter')];
  const { next_release_at, drains_at } = ofMember;
  expect(await status()).toMatchObject({
    server_running: true,
    workflows: [
      { id: own.id, name: 'Own', limiters: [{ ...ofOwn, waiting: 2, action_instance_id: 'rate_limiter_1' }] },
      { name: 'Member', limiters: [{ waiting: 3, shared_limit: 'crm' }] },
    ],
    runs: [],
    shared_limits: [{ name: 'crm', waiting: 3, waiting_for: 'slot', next_release_at, drains_at }],
  });
  const { stdout } = await rowgate('status');
  expect(stdout).toMatch(
    /Workflow "Own"\n {2}Rate Limiter: 2 waiting for their turn, next .+, ends .+ \(in \dh \d+m\)\n/,
  );
  expect(stdout).toMatch(
    /3 waiting for the shared limit crm[^]*Shared limit "crm"\n {2}3 waiting for a slot, next .+, ends /,
  );
});

test('pause and resume take a workflow or a shared limit, and a resume tells of the other pause', async () => {
  const { api, build, destination, rowgate } = await setUp();
  await api.put('/shared-limits/crm', { rules: [{ max: 50, per: 'second' }] });
  const sheet = await build('Leads', { shared_limit: 'crm' });
  expect(await rowgate('pause', 'Leads')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Paused the workflow "Leads"/),
  });
  await sheet.addRows(numberedRows(2));
  await until(async () => (await rowgate('status')).stdout.includes('paused, 2 waiting for a resume\n'), 'the rows');

  expect((await rowgate('status')).stdout).toContain('"crm"\n  2 waiting for their own limiter');
  await rowgate('pause', 'crm');
  expect((await rowgate('resume', 'Leads')).stdout).toContain('still paused. To resume that: rowgate resume limit:crm');
  expect((await rowgate('status')).stdout).toContain('2 waiting for a resume of the shared limit crm');
  expect(destination.calls).toEqual([]);
  await rowgate('resume', 'limit:crm');
  await destination.received(2);
});

test('a paused run waits for its resume, and is listed only while it is live', async () => {
  const job = await startJob(3, async () => void (await until(() => isPaused, 'the pause')));
  job.setSteps(limiter({ max_in_flight: '1' }), job.call());
  const { rowgate, status } = terminalAt(job);
  let isPaused = false;
  const run = job.start();
  await job.destination.received(1);
  expect((await rowgate('pause', 'Test')).stdout).toMatch(/^Paused the run "Test"/);
  isPaused = true;
  await until(async () => (await status()).runs[0].limiters[0].in_flight === 0, 'the first call to end');
  await until(() => run.output.stderr.includes('It waits for rowgate resume'), 'the notice');
  expect((await rowgate('status')).stdout).toBe('Run "Test"\n  Rate Limiter: paused, 2 waiting for a resume\n');

  await rowgate('resume', 'Test');
  expect([(await run.exited).code, job.sent()]).toEqual([0, numbers(3)]);
  expect((await status()).runs).toEqual([]);
});

test("a user's pause is not taken for the limiter's own, though a key's lane has paused itself", async () => {
  const { build, destination, rowgate } = await setUp();
  destination.replyWith(({ json }) =>
    json.n === 0 ? { status: 429, body: { error: { code: 'insufficient_quota' } } } : {},
  );
  const sheet = await build('Leads', { ...HOURLY, key: '.n' });
  await sheet.addRows([{ n: 1 }, { n: 1 }, { n: 0 }]);
  await until(async () => (await rowgate('status')).stdout.includes('It has paused the rows of the key "'), 'the lane');
  await rowgate('pause', 'Leads');
  expect(await sheet.steps[0].get('/limiter')).toMatchObject({ paused: true, paused_reason: null, paused_lanes: 1 });
});

test('with no server, the commands release no row and promise no time', async () => {
  const { build, close, destination, rowgate, status } = await setUp();
  const sheet = await build('Leads', { requests: '25', per: 'second' });
  await sheet.steps[0].post('/pause');
  await sheet.addRows(numberedRows(2));
  await until(async () => (await sheet.steps[0].get('/limiter')).waiting === 2, 'the rows');
  await close();

  expect((await rowgate('resume', 'Leads')).stdout).toContain('once a server is running');
  expect((await rowgate('status')).stdout).toMatch(/^No server is running/);
  expect((await status()).workflows[0].limiters).toMatchObject([
    { paused: false, waiting: 2, released: 0, drains_at: null },
  ]);
  expect(destination.calls).toEqual([]);
});

test('a name that is unknown or ambiguous changes nothing, and an id settles it', async () => {
  const { api, build, rowgate, status } = await setUp();
  await api.put('/shared-limits/crm', { rules: [{ max: 1, per: 'hour' }] });
  const [first, second] = [await build('crm', HOURLY), await build('crm', HOURLY)];
  await api.build({ name: 'Bare', steps: [] });
  const refusal = (message: string | RegExp) => ({ code: 2, stdout: '', stderr: expect.stringMatching(message) });

  expect(await rowgate('pause', 'CRM')).toMatchObject(
    refusal(/is named "CRM"[^]*workflow "Bare"\n {2}shared limit "crm"/),
  );
  expect(await rowgate('pause', 'crm')).toMatchObject(refusal(`pause ${first.id} [^]*${second.id}[^]*pause limit:crm`));
  expect(await rowgate('pause', 'Bare')).toMatchObject(refusal('has no limiter'));
  await rowgate('pause', second.id);
  expect(await status()).toMatchObject({
    workflows: [{ limiters: [{ paused: false }] }, { limiters: [{ paused: true }] }, { limiters: [] }],
    shared_limits: [{ paused: false }],
  });
});

test("no name and no reply can steer the terminal, or pass for a line of rowgate's", async () => {
  const { build, destination, rowgate, status } = await setUp();
  const name = 'a\x1b[2J\x9b1m\x7f\u202e\r\nWorkflow "b';
  destination.replyWith(() => ({ status: 429, headers: { 'retry-after': '600' }, body: name }));
  const sheet = await build(name, HOURLY);
  await sheet.steps[0].patch('/name', { name });
  await sheet.addRows(numberedRows(1));
  await until(async () => (await sheet.steps[0].get('/limiter')).held_reason, 'the hold');

  expect((await rowgate('status')).stdout).toContain('Held until');
  for (const args of [['status'], ['status', '--json'], ['pause', 'other'], ['pause', name]]) {
    const { stdout, stderr } = await rowgate(...args);
    expect(stdout + stderr).toContain('[2J');
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e|\nWorkflow "b/u);
  }
  expect((await status()).workflows[0].name).toBe(name);
});

test('status writes nothing to a namespace, and does not migrate an old one', async () => {
  const [client, namespace] = [redisClient(), freshNamespace()];
  const { rowgate } = terminalAt({ env: { REDIS_URL: redisUrl(), ROWGATE_NAMESPACE: namespace } });
  expect((await rowgate('status')).stdout).toContain(`The namespace "${namespace}" has no workflow`);
  expect(await client.keys(`*${namespace}*`)).toEqual([]);

  const key = `rowgate:{${namespace}}:workflows:format`;
  await client.set(key, 2);
  expect(await rowgate('status')).toMatchObject({ code: 2, stderr: expect.stringContaining('An earlier rowgate') });
  expect(await client.get(key)).toBe('2');
});

test('a data folder is read only while another process has it open, even one that keeps others out', async () => {
  // Too deep for a socket's path.
  const cwd = join(tempDir(), 'deep'.repeat(25));
  mkdirSync(cwd);
  const [{ rowgate, status }, folder] = [terminalAt({ cwd }), join(cwd, '.rowgate', 'redis')];
  const notOpen = {
    code: 2,
    stderr: expect.stringMatching(/No rowgate serve or rowgate run has the data folder .* open/),
  };
  expect(await rowgate('status')).toMatchObject(notOpen);
  expect(existsSync(join(cwd, '.rowgate'))).toBe(false);

  const redis = await startLocalRedis(folder, pino({ enabled: false }), 'alone');
  onCleanup(() => redis.close());
  const server = await startTestServer(new Store({ connection: redis.connection }, 'workflows'));
  await server.api.build({ name: 'Leads', steps: [] });
  const files = readdirSync(folder);
  expect((await status()).workflows).toMatchObject([{ name: 'Leads' }]);
  expect(readdirSync(folder)).toEqual(files);

  await server.close();
  await redis.close();
  expect(await rowgate('resume', 'Leads')).toMatchObject(notOpen);
});
