import { readdirSync } from 'node:fs';
import { once } from 'node:events';
import { connect } from 'node:net';
import { isFlawless, type Outcome } from '../../src/cli/demo/report';
import { startStrictApi } from '../../src/cli/demo/strict-api';
import { onCleanup, tempDir } from '../support/cleanup';
import { spawnCli } from '../support/process';
import { redisClient, startRedis } from '../support/redis';
import { freeze, until } from '../support/wait';

// test/package/demo.timed.test.ts runs the demo to its end.
describe('rowgate demo', () => {
  test("uses the user's Redis when one is named, and leaves it as it was", async () => {
    const redis = await startRedis();
    const client = redisClient(redis.url);
    await client.set('theirs', '1');
    const demo = spawnCli(['demo'], { env: { REDIS_URL: redis.url, PATH: '' } });
    await until(() => demo.output.stdout.includes('With the limiter'), 'the second run');
    expect(await client.dbsize()).toBeGreaterThan(1);
    demo.pressCtrlC();
    expect(await demo.exited).toMatchObject({ code: 130, stderr: '' });
    expect(await client.keys('*')).toEqual(['theirs']);
  });

  test('leaves no file after Ctrl-C', async () => {
    const folder = tempDir();
    const demo = spawnCli(['demo'], { cwd: folder, env: { TMPDIR: folder } });
    await until(() => demo.output.stdout.includes('With the limiter'), 'the second run');
    demo.pressCtrlC();
    expect(await demo.exited).toMatchObject({ code: 130, stderr: '' });
    expect(readdirSync(folder)).toEqual([]);
  });

  test.each([
    [0, 'complete', true],
    [1, 'complete', false],
    [0, 'has_failures', false],
    [0, 'running', false],
  ])('counts a limited run with %i refusals and a row that is %s as passed: %s', (refused, row_status, passed) => {
    expect(isFlawless({ refused, rows: [{ row_status }] } as Outcome)).toBe(passed);
  });
});

describe("the demo's API, when it reads late", () => {
  /** `send` writes a call at once, which `fetch` does not. */
  async function start() {
    const { url, tally, close } = await startStrictApi(1);
    onCleanup(close);
    const socket = connect({ host: '127.0.0.1', port: Number(new URL(url).port), noDelay: true });
    onCleanup(() => socket.destroy());
    await once(socket, 'connect');
    return { tally, socket, send: () => socket.write('GET / HTTP/1.1\r\nHost: demo\r\n\r\n') };
  }

  test('accepts calls that came a second apart', async () => {
    const { tally, socket, send } = await start();
    send();
    freeze(200);
    await once(socket, 'data');
    const readAt = performance.now();
    await until(() => performance.now() - readAt >= 800, 'a second since the call came');
    send();
    await once(socket, 'data');

    expect(tally).toEqual({ calls: 2, refused: 0, busiestSecond: 1 });
  });

  test('refuses calls that came together, however late that is', async () => {
    const { tally, send } = await start();
    send();
    send();
    freeze(1200);
    await until(() => tally.calls === 2, 'both calls');

    expect(tally).toEqual({ calls: 2, refused: 1, busiestSecond: 2 });
  });
});
