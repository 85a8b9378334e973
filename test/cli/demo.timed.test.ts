import { readdirSync } from 'node:fs';
import { once } from 'node:events';
import { connect } from 'node:net';
import { isFlawless, type Outcome } from '../../src/cli/demo/report';
import { startStrictApi } from '../../src/cli/demo/strict-api';
import { onCleanup, tempDir } from '../support/cleanup';
import { runCli, spawnCli } from '../support/process';
import { redisClient, startRedis } from '../support/redis';
import { freeze, until } from '../support/wait';

const figures = (stdout: string) =>
  [...stdout.matchAll(/(\d+) calls, (\d+) refused with 429, (\d+) in the busiest second; (\d+) of \d+/g)].map(
    ([, calls, refused, busiest, delivered]) => ({
      calls: +calls,
      refused: +refused,
      busiest: +busiest,
      delivered: +delivered,
    }),
  );

describe('rowgate demo', () => {
  test('shows refusals without the limiter and none with it, and leaves no file', async () => {
    const folder = tempDir();
    const { code, stdout, stderr } = await runCli(['demo'], { cwd: folder, env: { TMPDIR: folder } });
    // With the whole result here, a failure shows which run went wrong.
    expect({ code, stdout, stderr }).toEqual({ code: 0, stdout: expect.any(String), stderr: '' });

    const [unlimited, limited, apart, shared] = figures(stdout);
    expect(unlimited.refused).toBeGreaterThan(0);
    expect(limited).toMatchObject({ calls: 30, refused: 0, delivered: 30 });
    expect(apart.refused).toBeGreaterThan(0);
    expect(shared).toMatchObject({ calls: 24, refused: 0, delivered: 24 });
    expect(stdout).toMatch(/lead30@example.com +\d{4}-\d\d-\d\dT[\d:.]{12}Z/);
    expect(Number(/smallest gap: (\d+) ms/.exec(stdout)![1])).toBeGreaterThanOrEqual(125);
    expect(readdirSync(folder)).toEqual([]);
  });

  test("uses the user's Redis when one is named, and leaves it as it was", async () => {
    const redis = await startRedis();
    const client = redisClient(redis.url);
    await client.set('theirs', '1');
    const { code } = await runCli(['demo'], { env: { REDIS_URL: redis.url, PATH: '' } });
    expect(code).toBe(0);
    expect(await client.keys('*')).toEqual(['theirs']);
  });

  test('leaves no file after Ctrl-C either', async () => {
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
