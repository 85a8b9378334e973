import { shopApi } from './apis/shop';
import { followGuide, linesOf } from './guide';

async function follow() {
  const { script, updates } = shopApi();
  const guide = await followGuide('many-customers', script);
  const setOrders = (counts: Record<string, number>) => {
    const lines = Object.entries(counts).map(([name, count]) => linesOf(count, (n) => `${name},${name}-${n},shipped`));
    guide.write('orders.csv', `Customer,Order,State\n${lines.join('')}`);
  };
  return { updates, setOrders, ...guide };
}

test("each order goes with its customer's token, which the results do not hold", async () => {
  const { updates, runAsShown, read } = await follow();
  await runAsShown(0);
  const tokens = updates.toSorted((a, b) => Number(a.order) - Number(b.order)).map(({ token }) => token);
  expect(tokens).toEqual(['token-3', 'token-3', 'token-3', 'token-1', 'token-1', 'token-2']);
  expect(read('results.csv')).not.toContain('token-');
});

test('each plan and the ceiling are kept, and a backlog holds up nobody else', async () => {
  const { updates, setOrders, run, tooFast } = await follow();
  setOrders({ acme: 45, globex: 15, 'corner-shop': 6 });
  expect((await run()).code).toBe(0);
  expect(updates).toHaveLength(66);
  expect(tooFast()).toEqual([]);
  const place = (order: string) => updates.findIndex((update) => update.order === order);
  expect(Math.max(place('globex-1'), place('corner-shop-1'))).toBeLessThan(place('acme-10'));
});

test('a refused or missing token stops only its customer, until it is mended', async () => {
  const { api, updates, setOrders, secret, setSecret, run, results } = await follow();
  setOrders({ acme: 20, globex: 2, newcomer: 1 });
  setSecret(secret.replace('token-1', 'revoked'));
  expect((await run()).code).toBe(1);
  expect(updates.map(({ order }) => order)).toEqual(['globex-1', 'globex-2']);
  expect(results()[19]).toMatchObject({ Order: 'acme-20', row_status: 'running' });
  expect(results().at(-1)!['http_api_call_1.error']).toContain('secret_entry_missing');
  expect(api.calls.map(({ url }) => url)).not.toContain('/orders/newcomer-1');

  setSecret(JSON.stringify({ ...JSON.parse(secret), newcomer: 'token-4' }));
  expect((await run('--retry-failed')).code).toBe(0);
  expect(updates).toHaveLength(23);
});
