import { expectOnceEach, fleet } from '../faults/rig';
import { setSecret } from '../http/support';
import { limiter, startJob } from '../run/job';
import { redisClient } from '../support/redis';
import { callStep, limiterStep, N_COLUMN, numberedRows, range, startTestServer } from '../support/server';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { startAuthorizationServer } from './authorization-server';
import { CLIENT_SECRET, dumpOf, expectComplete, oauthChain, WITH_SEED } from './support';

jest.setTimeout(2 * HEAVY_TEST_MS);

const FASTEST = limiterStep({ requests: '25', per: 'second' });

test('client credentials go in the body, or as Basic authentication', async () => {
  setSecret('CLIENT', CLIENT_SECRET);
  const [{ oauth, api, requests }, server] = await Promise.all([startAuthorizationServer(600), startTestServer()]);
  const calls = ['body', 'basic'].map((client_auth) => callStep(api.url, { oauth: { ...oauth, client_auth } }));
  const sheet = await server.api.build({ columns: [N_COLUMN], steps: [FASTEST, ...calls] });
  await sheet.addRows(numberedRows(5));
  expect((await sheet.finished()).map((row) => row.row_status)).toEqual(Array(5).fill('complete'));
  expect(requests()).toHaveLength(2);
});

test('no token or secret is in Redis, the log or the results, and a seed that is used twice is revoked', async () => {
  const [{ oauth, api, seed, requests }, job] = await Promise.all([startAuthorizationServer(3), startJob(80)]);
  Object.assign(job.env, { ROWGATE_SECRET_CLIENT: CLIENT_SECRET, ROWGATE_SECRET_SEED: seed });
  job.setSteps(limiter(), job.call({ endpoint: api.url, oauth: { ...oauth, ...WITH_SEED } }));
  const { code, stdout, stderr } = await job.run();
  const dump = await dumpOf(job.env.ROWGATE_NAMESPACE!);
  expect([code, requests().length > 1]).toEqual([0, true]);
  expect(stdout).toContain('Bearer [secret]');
  expect(dump).toContain(':shared:grant:');
  const tokens = requests().flatMap(({ reply }) => [reply!.access_token!, reply!.refresh_token!]);
  expect([CLIENT_SECRET, seed, ...tokens].filter((value) => (dump + stdout + stderr).includes(value))).toEqual([]);

  // Another namespace has only the seed. This shows that the server would catch a second use.
  job.env.ROWGATE_NAMESPACE += '-other';
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringContaining('invalid_grant') });
});

test('three processes send 2,000 rows while the token rotates ten times, and one is killed between renewals', async () => {
  const { oauth, api, seed, requests } = await startAuthorizationServer(4);
  const { start, namespace, makerOf } = fleet();
  const env = { ROWGATE_SECRET_CLIENT: CLIENT_SECRET, ROWGATE_SECRET_SEED: seed };
  const processes = await Promise.all(range(3).map(() => start({ env })));
  const headers = [{ name: 'x-process', value: '{{secret.PROCESS}}' }];
  const call = callStep(api.url, { headers, safe_to_repeat: true, oauth: { ...oauth, ...WITH_SEED } });
  const steps = [limiterStep({ requests: '10', per: 'second' }), call];
  const ids: string[] = [];
  for (const index of range(8)) {
    const sheet = await processes[index % 3].api.build({ columns: [N_COLUMN], steps });
    await sheet.addRows(numberedRows(250, 250 * index));
    ids.push(sheet.id);
  }

  // The process is frozen first, so that it cannot begin a renewal between the look at Redis and its death.
  await until(() => requests().length >= 4, 'three rotations', HEAVY_TEST_MS);
  const victim = makerOf(api.calls.at(-1)!);
  const redis = redisClient();
  await until(async () => {
    victim.signal('SIGSTOP');
    const [grant] = await redis.keys(`*${namespace}*:grant:*`);
    if (!JSON.parse((await redis.get(grant))!).lease) return true;
    victim.signal('SIGCONT');
  }, 'a moment between renewals');
  await victim.stop('SIGKILL');

  const survivor = processes.find((one) => one !== victim)!;
  const rows = [];
  for (const id of ids) rows.push(...(await survivor.api.sheet(id).finished(HEAVY_TEST_MS)));
  expect(rows.map((row) => row.row_status)).toEqual(Array(2000).fill('complete'));
  expect(new Set(api.calls.filter(({ status }) => status === 200).map(({ json }) => json.n)).size).toBe(2000);
  expect(new Set(api.calls.map(makerOf)).size).toBeGreaterThan(1);

  // Each request has the refresh token of the reply before it.
  const seen = requests();
  const replies = seen.map(({ reply }) => reply!);
  expect(seen.length).toBeGreaterThan(10);
  expect(seen.map(({ sent }) => sent)).toEqual([seed, ...replies.slice(0, -1).map((reply) => reply.refresh_token)]);
  expect(new Set(seen.map(({ sent }) => sent)).size).toBe(seen.length);

  const shown = JSON.stringify([rows, processes.map(({ output }) => output), await dumpOf(namespace)]);
  const secrets = [CLIENT_SECRET, seed, ...replies.flatMap((reply) => [reply.access_token!, reply.refresh_token!])];
  expect(secrets.filter((value) => shown.includes(value))).toEqual([]);
});

test('a token endpoint that takes 20 s is asked once, and the rows then keep their order and pace', async () => {
  const { sheet, run, statusWhen, endpoint, api } = await oauthChain({
    oauth: WITH_SEED,
    twist: (body) => ({ body, delayMs: 20_000 }),
  });
  api.replyWith(() => ({ headers: { connection: 'close' } }));
  await sheet.addRows(numberedRows(40));
  await statusWhen(({ held_reason }) => held_reason === 'The token endpoint has not answered yet.');
  expectComplete(await run([], HEAVY_TEST_MS), 40);
  expect(endpoint.calls).toHaveLength(1);
  expectOnceEach(api.calls, 40);
});
