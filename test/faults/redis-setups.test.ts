/** Redis as hosting services set it up: with a restricted user, a key prefix, or a Cluster behind TLS. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createThrottle } from '../../src';
import { makeCertificate } from '../http/certificate';
import { onCleanup, tempDir } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { FASTEST, recordingLimiter, rowsNamed } from '../support/library';
import { runCli } from '../support/process';
import { freePort, redisClient, startRedis } from '../support/redis';
import { callStep } from '../support/server';
import { until } from '../support/wait';
import { chainTo, expectOnceEach, fleet, paced } from './rig';

const MANUAL = readFileSync(join(__dirname, '../../docs/setup.md'), 'utf8');

/** The manual's user, who may not run INFO. */
async function restrictedRedis(...moreRules: string[]) {
  const redis = await startRedis();
  const admin = redisClient(redis.url);
  await admin.call('ACL', ...MANUAL.match(/^ACL (.*)/m)![1].split(' '), ...moreRules);
  return { admin, url: redis.url.replace('//', '//rowgate:secret@') };
}

async function expectServeWorks(url: string, env = {}) {
  const server = await fleet(url).start({ env });
  const chain = await chainTo(server.api, [paced()]);
  await chain.add(3);
  await chain.expectComplete();
  expectOnceEach(chain.calls, 3);
  expect(server.output.stderr).not.toContain('"level":50');
}

async function expectRunWorks(url: string) {
  const [cwd, destination] = [tempDir(), await startDestination()];
  writeFileSync(join(cwd, 'flow.json'), JSON.stringify({ name: 'Test', steps: [paced(), callStep(destination.url)] }));
  writeFileSync(join(cwd, 'rows.csv'), 'n\n0\n1\n');
  expect(await runCli(['run', 'flow.json', 'rows.csv', '--redis-url', url], { cwd })).toMatchObject({ code: 0 });
  expect(destination.calls).toHaveLength(2);
}

async function expectLibraryWorks(connection: string) {
  const errors: Error[] = [];
  const crm = await recordingLimiter(FASTEST, { connection, onError: (error) => errors.push(error) });
  await crm.limiter.submit('crm', rowsNamed('a', 'b'));
  await crm.received(2);
  const throttle = createThrottle({ connection, limit: 1, window: '1min' });
  onCleanup(throttle.close);
  expect(await throttle.check(['x', 'x'])).toEqual([true, false]);
  expect(errors).toEqual([]);
}

const expectAllWork = (url: string) =>
  Promise.all([expectServeWorks(url), expectRunWorks(url), expectLibraryWorks(url)]);

test("the manual's Redis user is enough for the server, a run and the library", async () => {
  await expectAllWork(`${(await restrictedRedis()).url}/2`);
});

test('a user who lacks a command that is needed is told which, and Redis is not asked in a tight loop', async () => {
  const { admin, url } = await restrictedRedis('-rpoplpush', '-lmove');
  const errors: Error[] = [];
  await recordingLimiter(FASTEST, { connection: url, onError: (error) => errors.push(error) });
  await until(() => errors.length > 0, 'the error');
  expect(errors[0].message).toMatch(/NOPERM|ACL|can't run/);

  const refusals = async () => Number(/total_error_replies:(\d+)/.exec(await admin.info('stats'))![1]);
  const [before, startedAt] = [await refusals(), performance.now()];
  await until(async () => (await refusals()) >= before + 6, 'more tries');
  expect(performance.now() - startedAt).toBeGreaterThan(300);
});

test('a keyPrefix in the URL goes before every key, once', async () => {
  const redis = await startRedis();
  await expectAllWork(`${redis.url}?keyPrefix=app:`);

  const keys = await redisClient(redis.url).keys('*');
  expect(keys.length).toBeGreaterThan(0);
  expect(keys.filter((key) => !key.startsWith('app:rowgate:{'))).toEqual([]);
});

describe('a Cluster over TLS whose node announces an address', () => {
  async function clusterFor(hostName?: string) {
    const [folder, port] = [tempDir(), await freePort()];
    const [certPath, keyPath] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
    const { cert, key } = makeCertificate(hostName);
    writeFileSync(certPath, cert);
    writeFileSync(keyPath, key);
    const settings = {
      'tls-port': port,
      'tls-cert-file': certPath,
      'tls-key-file': keyPath,
      'tls-ca-cert-file': certPath,
      'tls-auth-clients': 'no',
      'tls-cluster': 'yes',
      'cluster-enabled': 'yes',
      'cluster-port': await freePort(),
      'cluster-announce-ip': '127.0.0.1',
    };
    const node = await startRedis(Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]));
    const client = redisClient(node.url);
    await client.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16383);
    await until(async () => (await client.cluster('INFO')).includes('cluster_state:ok'), 'the cluster to form');
    return { port, env: { NODE_EXTRA_CA_CERTS: certPath } };
  }

  test("is used if its certificate is for the URL's host, and refused if it is for another", async () => {
    const [right, wrong] = await Promise.all([clusterFor('localhost'), clusterFor('other.invalid')]);
    await expectServeWorks(`rediss://localhost:${right.port}`, right.env);
    await expect(fleet(`rediss://localhost:${wrong.port}`).start({ env: wrong.env })).rejects.toThrow(/altnames/);
  });
});

test.each([
  ['serve', '-time', /'time'/],
  ['serve', '-mget', /store\.lua/],
  ['run', '-subscribe', /'subscribe'/],
])('%s does not start for a user with %s, and gives the cause', async (command, rule, cause) => {
  const [cwd, { url }] = [tempDir(), await restrictedRedis(rule)];
  writeFileSync(join(cwd, 'flow.json'), JSON.stringify({ name: 'Test', steps: [paced()] }));
  writeFileSync(join(cwd, 'rows.csv'), 'n\n0\n');
  const args = command === 'run' ? ['flow.json', 'rows.csv'] : ['--port', '0'];
  const { code, stderr } = await runCli([command, ...args, '--redis-url', url], { cwd });
  expect(stderr).toMatch(/^rowgate: The Redis user lacks a permission .*\n$/);
  expect(stderr).toMatch(cause);
  expect(code).toBe(2);
});
