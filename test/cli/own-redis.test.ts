import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Redis } from 'ioredis';
import pino from 'pino';
import { startLocalRedis, type LocalRedis, type Role } from '../../src/local-redis/local-redis';
import { onCleanup, tempDir } from '../support/cleanup';
import { runCli, spawnServe } from '../support/process';
import { REDIS_PROGRAM } from '../support/redis';
import { isAlive, until } from '../support/wait';

const log = pino({ enabled: false });

async function start(folder: string, role?: Role) {
  const redis = await startLocalRedis(folder, log, role);
  onCleanup(redis.close);
  return redis;
}

function clientOf({ connection }: Pick<LocalRedis, 'connection'>): Redis {
  const client = new Redis({ ...connection, maxRetriesPerRequest: null }).on('error', () => {});
  onCleanup(() => client.disconnect());
  return client;
}

const pidOf = async (client: Redis) => Number(/process_id:(\d+)/.exec(await client.info('server'))![1]);

/** The pid of the Redis that a `rowgate serve` with the default data folder started. */
async function redisPidIn(cwd: string): Promise<number> {
  const client = clientOf({ connection: { path: join(cwd, '.rowgate/redis/redis.sock') } });
  return pidOf(client).finally(() => client.disconnect());
}

describe("rowgate's own Redis", () => {
  test('keeps every write, evicts nothing, and is closed to other users', async () => {
    const folder = join(tempDir(), 'redis');
    mkdirSync(folder, { mode: 0o755 });
    const client = clientOf(await start(folder));
    const setting = async (name: string) => ((await client.config('GET', name)) as string[])[1];

    expect(await setting('appendonly')).toBe('yes');
    expect(await setting('appendfsync')).toBe('always');
    expect(await setting('maxmemory-policy')).toBe('noeviction');
    expect(await setting('port')).toBe('0');
    expect(statSync(folder).mode & 0o777).toBe(0o700);
  });

  test.each([
    ['a plain name', 'data'],
    ['spaces, quotes and accents', `my "données" $HOME's`],
    ['a path too long for a socket', `${'é'.repeat(100)}/${'deep/'.repeat(30)}`],
  ])('stops at close and has its data at the next start, in a folder with %s', async (_, name) => {
    const folder = join(tempDir(), name);
    const first = await start(folder);
    const client = clientOf(first);
    await client.set('row', 'kept');
    const pid = await pidOf(client);
    await first.close();

    expect(isAlive(pid)).toBe(false);
    expect(existsSync(first.connection.path)).toBe(false);
    expect(readdirSync(folder).sort()).toEqual(['appendonlydir', 'redis.log']);
    expect(await clientOf(await start(folder)).get('row')).toBe('kept');
  });

  test('is started again, with its data, each time it dies', async () => {
    const client = clientOf(await start(tempDir()));
    for (const count of [1, 2]) {
      expect(await client.incr('count')).toBe(count);
      const pid = await pidOf(client);
      process.kill(pid, 'SIGKILL');
      await until(async () => (await pidOf(client)) !== pid, 'a new Redis');
    }
    expect(await client.get('count')).toBe('2');
  });

  test('goes to exactly one of many that start together', async () => {
    const folder = tempDir();
    const results = await Promise.allSettled(Array.from({ length: 4 }, () => start(folder)));
    const outcomes = results.map((result) => (result.status === 'fulfilled' ? 'owner' : result.reason.code));
    expect(outcomes.sort()).toEqual(['data_dir_in_use', 'data_dir_in_use', 'data_dir_in_use', 'owner']);
  });

  test('is not claimed by a leftover whose pid now belongs to a live program', async () => {
    const folder = tempDir();
    writeFileSync(join(folder, `owner-${process.ppid}-0000.sock`), '');
    expect(await clientOf(await start(folder)).ping()).toBe('PONG');
  });

  test("passes on Redis's own words when its files are damaged, and leaves them alone", async () => {
    const folder = tempDir();
    const manifest = join(folder, 'appendonlydir/appendonly.aof.manifest');
    mkdirSync(dirname(manifest));
    writeFileSync(manifest, 'damaged\n');

    await expect(start(folder)).rejects.toThrow(/did not start.*Invalid AOF manifest/s);
    expect(statSync(manifest).size).toBe(8);
  });
});

describe('a folder that several use', () => {
  test.each<[Role, Role, boolean]>([
    ['host', 'guest', true],
    ['alone', 'guest', true],
    ['guest', 'guest', true],
    ['guest', 'host', true],
    ['guest', 'alone', false],
    ['host', 'host', false],
    ['alone', 'host', false],
  ])('after a %s, a %s may come in: %s', async (first, second, mayEnter) => {
    const folder = tempDir();
    const pid = await pidOf(clientOf(await start(folder, first)));
    const outcome = await start(folder, second).then(
      (redis) => pidOf(clientOf(redis)),
      (error) => error.code,
    );
    expect(outcome).toBe(mayEnter ? pid : 'data_dir_in_use');
  });

  test('has one Redis, which outlasts its starter, is restarted by the others, and stops with the last', async () => {
    const folder = tempDir();
    const host = await start(folder, 'host');
    const guests = await Promise.all([1, 2, 3].map(() => start(folder, 'guest')));
    const client = clientOf(guests[0]);
    const firstPid = await pidOf(client);
    await client.set('row', 'kept');
    await host.close();
    expect(await pidOf(client)).toBe(firstPid);

    process.kill(firstPid, 'SIGKILL');
    await until(async () => (await pidOf(client)) !== firstPid, 'a new Redis');
    expect(await client.get('row')).toBe('kept');
    const lastPid = await pidOf(client);
    await Promise.all(guests.map((guest) => guest.close()));
    await until(() => !isAlive(lastPid), 'Redis to be gone');
    expect(readdirSync(folder).sort()).toEqual(['appendonlydir', 'redis.log']);
  });
});

describe('rowgate serve with no Redis named', () => {
  test('tells a second process who has the data folder, and carries on', async () => {
    const first = await spawnServe();
    const second = await runCli(['serve', '--port', '0'], { cwd: first.cwd });

    expect(second.code).toBe(2);
    expect(second.stderr).toContain(`Another rowgate (process ${first.pid}) is using the data folder`);
    expect(second.stderr).toMatch(/Let it finish, or stop it first.*would send them again/);
    expect(second.stderr).not.toMatch(/--data-dir|--redis-url/);
    expect(await first.api.get('/workflows')).toEqual([]);
  });

  test.each([
    ['its Redis lives on', false],
    ['its Redis is killed too', true],
  ])('has all data after kill -9 when %s', async (_, killsRedis) => {
    const first = await spawnServe();
    await first.api.post('/workflows', { name: 'Kept' });
    const oldRedisPid = await redisPidIn(first.cwd);
    onCleanup(() => isAlive(oldRedisPid) && process.kill(oldRedisPid, 'SIGKILL'));
    await first.stop('SIGKILL');
    expect(isAlive(oldRedisPid)).toBe(true);
    if (killsRedis) process.kill(oldRedisPid, 'SIGKILL');

    const second = await spawnServe([], { cwd: first.cwd });
    expect(await second.api.get('/workflows')).toMatchObject([{ name: 'Kept' }]);
    await until(() => !isAlive(oldRedisPid), 'the old Redis to be gone');

    const newRedisPid = await redisPidIn(first.cwd);
    expect((await second.stop()).code).toBe(0);
    expect(isAlive(newRedisPid)).toBe(false);
  });

  test.each(['redis-server', 'valkey-server'])('finds the program under the name %s', async (name) => {
    const bin = tempDir();
    const program = execFileSync('sh', ['-c', 'command -v "$0"', REDIS_PROGRAM], { encoding: 'utf8' }).trim();
    symlinkSync(program, join(bin, name));
    const server = await spawnServe([], { env: { PATH: bin } });
    expect(await server.api.post('/workflows', { name })).toMatchObject({ name });
  });

  test('says how to install one when there is none', async () => {
    const { code, stderr } = await runCli(['serve', '--port', '0'], { env: { PATH: tempDir() } });
    expect(code).toBe(2);
    for (const way of ['apt-get install redis-server', 'brew install redis', 'conda-forge', '--redis-url']) {
      expect(stderr).toContain(way);
    }
  });
});
