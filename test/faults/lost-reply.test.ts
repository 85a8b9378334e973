import { RELEASE, SAVE, startProxy, type Loss } from '../support/proxy';
import { redisUrl } from '../support/redis';
import { range } from '../support/server';
import { useLease, useTimings } from '../support/timings';
import { until } from '../support/wait';
import { chainTo, expectOnceEach, FAULT_TIMEOUT_MS, fleet, order, paced, SHORT_LEASE_MS } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

const AGENDA_TAKE = /"now":[^]*"cells"/;

describe.each<Loss>(['cut', 'silent'])('when a reply from Redis is lost and the connection is %s', (loss) => {
  let proxy: Awaited<ReturnType<typeof startProxy>>;
  let api: Parameters<typeof chainTo>[0];
  beforeAll(async () => {
    useTimings({ redisTimeoutMs: 1000 });
    proxy = await startProxy(redisUrl());
    ({ api } = await fleet(proxy.url).start());
  });

  test.each([
    ['a release', RELEASE],
    ['a save', SAVE],
  ])('for %s, every row goes once and in order', async (_, reply) => {
    const chain = await chainTo(api, [paced()]);
    await chain.add(35);
    await chain.received(3);
    await proxy.loseReply(reply, loss);

    await chain.received(35);
    await until(async () => (await api.request('GET', '/workflows')).status === 200, 'a new connection');
    await chain.expectComplete();
    expectOnceEach(chain.calls, 35);
    expect(await chain.sheet.steps[0].get('/limiter')).toMatchObject({ released: 35, waiting: 0, in_flight: 0 });
  });

  test('for rows taken off the agenda, every row goes once', async () => {
    const chain = await chainTo(api, []);
    await Promise.all([proxy.loseReply(AGENDA_TAKE, loss), chain.add(10)]);

    await chain.received(10);
    await chain.expectComplete();
    expect(order(chain.calls).sort((a, b) => a - b)).toEqual(range(10));
  });
});

test('a process that dies after storing rows, before it can wake their lane, leaves a lane that drains', async () => {
  useLease(SHORT_LEASE_MS);
  const servers = fleet();
  const proxy = await startProxy(redisUrl());
  const first = await servers.start({ through: proxy.url });
  const chain = await chainTo(first.api, [paced()]);
  // This reply is what tells the process to add the lane's job.
  await Promise.all([proxy.loseReply(/"wakes":\[\["limiters"/, 'silent'), chain.add(10)]);
  await first.stop('SIGKILL');

  await chain.expectComplete((await servers.start()).api);
  expect([...new Set(order(chain.calls))]).toEqual(range(10));
});
