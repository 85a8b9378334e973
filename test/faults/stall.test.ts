import { longestStall } from '../support/arrivals';
import { range } from '../support/server';
import { useLease } from '../support/timings';
import { until } from '../support/wait';
import { chainTo, delay, expectAtLeastOnceEach, expectOnceEach, expectPace, FAULT_TIMEOUT_MS } from './rig';
import { fleet, freeze, order, paced, repeated, SHORT_LEASE_MS } from './rig';

jest.setTimeout(FAULT_TIMEOUT_MS);

test('frozen for 3 s beside another process, it does not catch up and nothing repeats', async () => {
  const servers = fleet();
  const [{ api }] = await Promise.all([servers.start(), servers.start()]);
  const chain = await chainTo(api, [paced()], () => ({ delayMs: 300 }));
  await chain.add(70);
  await freeze(servers.makerOf((await chain.received(20))[0]), 3000);

  await chain.expectComplete();
  expectOnceEach(chain.calls, 70);
  expect(longestStall(chain.calls).ms).toBeGreaterThan(2000);
});

test('frozen until another process has its lane, it adds nothing to that pace when it thaws', async () => {
  useLease(SHORT_LEASE_MS);
  const servers = fleet();
  const [{ api }] = await Promise.all([servers.start(), servers.start()]);
  const chain = await chainTo(api, [paced()], (call) => ({ delayMs: call.json.n < 20 ? 300 : 0 }));
  await chain.add(90);
  const frozen = servers.makerOf((await chain.received(10))[0]);
  frozen.signal('SIGSTOP');
  await until(() => chain.calls.filter((call) => servers.makerOf(call) !== frozen).length >= 30, 'the take-over');
  frozen.signal('SIGCONT');

  await chain.expectComplete();
  expectAtLeastOnceEach(chain.calls, 90);
  const byFrozen = order(chain.calls.filter((call) => servers.makerOf(call) === frozen));
  expect(byFrozen).toEqual(expect.arrayContaining(repeated(chain.calls)));
});

describe('with a delay between the limiter and the call', () => {
  test('rows that came due during a stall do not leave in a bunch', async () => {
    const server = await fleet().start();
    const chain = await chainTo(server.api, [paced(), delay(2)]);
    await chain.add(110);
    await chain.received(5);
    await freeze(server, 1200);
    await chain.received(50);
    await freeze(server, 400);

    await chain.expectComplete();
    expectOnceEach(chain.calls, 110);
    expect(await chain.sheet.steps[0].get('/limiter')).toMatchObject({ released: 110, waiting: 0, in_flight: 0 });
  });

  test('retries do not come on top of the delayed rows', async () => {
    const { api } = await fleet().start();
    const chain = await chainTo(api, [paced(), delay(1)], (call) => {
      const isFirst = chain.calls.find((other) => other.json.n === call.json.n) === call;
      return { status: isFirst && call.json.n % 2 ? 503 : 200 };
    });
    await chain.add(30);

    await chain.expectComplete();
    expect(order(chain.calls.filter((call) => call.status === 200)).sort((a, b) => a - b)).toEqual(range(30));
    expectPace(chain.calls);
  });

  test('a refusal holds both the calls and the releases before the delay', async () => {
    const { api } = await fleet().start();
    const refusal = { status: 429, headers: { 'retry-after': '3600' } };
    const chain = await chainTo(api, [paced({ requests: '5' }), delay(1)], () => refusal);
    const status = () => chain.sheet.steps[0].get('/limiter');
    await chain.add(100);
    await until(async () => (await status()).held_until, 'the hold');
    const { released } = await status();

    await until(async () => !(await chain.sheet.get('/summary')).cells.delay_step_1.running, 'the delay to empty');
    expect((await status()).released).toBe(released);
    expect(order(chain.calls)).toEqual([0]);
  });
});
