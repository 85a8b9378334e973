import { Store } from '../../src/store/store';
import { pairs, setSecret } from '../http/support';
import { startDestination } from '../support/destination';
import { freshStore } from '../support/redis';
import { callStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { useTimings } from '../support/timings';
import { until } from '../support/wait';
import { bearerOf, CLIENT_SECRET, expectComplete, formOf, oauthChain, SEED, startProvider, WITH_SEED } from './support';

describe('a token', () => {
  test('with no lifetime and no token_type serves every row of every workflow', async () => {
    const { run, server, steps, endpoint } = await oauthChain({
      oauth: { scope: 'a b', params: pairs({ audience: 'crm' }) },
    });
    const other = await server.api.build({ columns: [N_COLUMN], steps });
    await other.addRows(numberedRows(5));
    expectComplete(await run(numberedRows(5)), 5);
    expect((await other.finished()).map((row) => row.row_status)).toEqual(Array(5).fill('complete'));
    expect(endpoint.calls.map(formOf)).toEqual([
      {
        grant_type: 'client_credentials',
        client_id: 'app',
        client_secret: CLIENT_SECRET,
        scope: 'a b',
        audience: 'crm',
      },
    ]);
  });

  test('may come as a form, go where the step puts it, and name the host', async () => {
    const api = await startDestination();
    const { run, sheet } = await oauthChain({
      twist: () => ({ body: `access_token=the-token&instance_url=${encodeURIComponent(api.url)}` }),
      inputs: { endpoint: '{{oauth.instance_url}}/rows', headers: pairs({ 'X-Token': '{{oauth.access_token}}' }) },
    });
    expectComplete(await run([{ n: 1 }]), 1);
    expect(api.calls[0]).toMatchObject({ url: '/rows', headers: { 'x-token': 'the-token' } });
    expect(api.calls[0].headers.authorization).toBeUndefined();
    expect(await sheet.steps[1].post('/preview', { row_id: (await sheet.rows())[0].row_id })).toMatchObject({
      url: '{{oauth.instance_url}}/rows',
      headers: { 'X-Token': '{{oauth.access_token}}' },
    });
  });

  test('is not sent to a host that a row names', async () => {
    const { run, api } = await oauthChain({ inputs: { endpoint: '{{input.tenant}}', allowed_hosts: ['a.example'] } });
    expect((await run([{ tenant: api.url }]))[0].error).toMatch(/^host_not_allowed/);
    expect(api.calls).toEqual([]);
  });

  test('is renewed while calls go on with the old one', async () => {
    let callsMeanwhile = 0;
    const chain = await oauthChain({
      oauth: WITH_SEED,
      async twist(body, index) {
        body.expires_in = index === 0 ? '3' : 3600;
        if (index !== 1) return;
        const before = chain.api.calls.length;
        await chain.api.received(before + 2);
        callsMeanwhile = chain.api.calls.length - before;
      },
    });
    expectComplete(await chain.run(numberedRows(60)), 60);
    expect(callsMeanwhile).toBeGreaterThanOrEqual(2);
    expect(chain.refreshTokensSent()).toEqual([SEED, chain.issued[0].refresh_token]);
    expect(bearerOf(chain.api.calls.at(-1)!)).toBe(chain.issued[1].access_token);
  });

  test('is not shared between scopes, though their refresh token is', async () => {
    const { run, api, issued, refreshTokensSent } = await oauthChain({
      oauth: { ...WITH_SEED, params: pairs({ account: '{{input.tenant}}' }) },
    });
    for (const tenant of ['a', 'b', 'a']) await run([{ tenant }]);
    expect(api.calls.map(bearerOf)).toEqual([0, 1, 0].map((index) => issued[index].access_token));
    expect(refreshTokensSent()).toEqual([SEED, issued[0].refresh_token]);
  });
});

describe('after a 401', () => {
  test('a token that had been accepted is renewed once, and no attempt is spent', async () => {
    const { run, valid, endpoint } = await oauthChain();
    await run([{ n: 0 }]);
    valid.clear();
    expectComplete(await run(numberedRows(8, 1)), 9);
    expect(endpoint.calls).toHaveLength(2);
  });

  test('a new token that was never accepted fails the row, and is not renewed', async () => {
    const { run, api, endpoint } = await oauthChain();
    api.replyWith(() => ({ status: 401 }));
    expect((await run(numberedRows(3))).map(({ error }) => error)).toEqual(
      Array(3).fill(expect.stringContaining('401')),
    );
    expect([api.calls.length, endpoint.calls.length]).toEqual([3, 1]);
  });

  test('one row that no token will do for fails in the end, though others get through', async () => {
    const { sheet, api } = await oauthChain({ limiter: { key: '{{input.tenant}}' } });
    const accepted = new Set<string>();
    api.replyWith(async (call) => {
      if (call.json.n !== -1) return void accepted.add(bearerOf(call));
      await until(() => accepted.has(bearerOf(call)), 'another row to use this token');
      return { status: 401, delayMs: 50 };
    });
    await sheet.addRows([{ n: -1, tenant: 'a' }, ...numberedRows(400).map((row) => ({ ...row, tenant: 'b' }))]);
    await until(async () => (await sheet.get('/summary')).rows.has_failures === 1, 'the row to fail');
    expect(api.calls.filter((call) => call.json.n === -1).length).toBeLessThanOrEqual(6);
  });
});

describe('a refused grant', () => {
  test.each([400, 200])('under a %d pauses the limiter, fails no row, and uses up no daily limit', async (status) => {
    const { sheet, statusWhen, twistWith, run, endpoint, api } = await oauthChain({
      oauth: WITH_SEED,
      limiter: { daily_limit: '5' },
      twist: () => ({ status, body: { error: 'invalid_grant', error_description: `${SEED} is revoked` } }),
    });
    await sheet.addRows(numberedRows(5));
    const paused = await statusWhen(({ paused, in_flight }) => paused && in_flight === 0);
    expect(paused).toMatchObject({ waiting: 5, released: 0 });
    expect(paused.paused_reason).toBe(
      `The token endpoint refused (HTTP ${status}: invalid_grant: [secret] is revoked).`,
    );
    expect([endpoint.calls.length, api.calls.length]).toEqual([1, 0]);

    twistWith();
    await sheet.steps[0].post('/resume');
    expectComplete(await run([]), 5);
  });

  test("of one customer pauses only that customer's lane", async () => {
    setSecret('SEEDS', JSON.stringify({ good: 'seed-of-good', bad: 'seed-of-bad' }));
    const chain = await oauthChain({
      oauth: { refresh_token: '{{secret.SEEDS[input.tenant]}}' },
      limiter: { key: '{{input.tenant}}' },
      twist: (_, index) =>
        chain.refreshTokensSent()[index] === 'seed-of-bad'
          ? { status: 400, body: { error: 'invalid_grant' } }
          : undefined,
    });
    await chain.sheet.addRows(['bad', 'good', 'bad', 'good'].map((tenant) => ({ tenant })));
    await until(async () => (await chain.sheet.get('/summary')).rows.complete === 2, 'the good rows');
    const status = await chain.statusWhen(({ paused_lanes, in_flight }) => paused_lanes === 1 && in_flight === 0);
    expect(status).toMatchObject({ waiting: 2 });
    await chain.sheet.addRows([{ tenant: 'good' }]);
    await until(async () => (await chain.sheet.get('/summary')).rows.complete === 3, 'a later good row');
  });

  test('fails the row with the reason where there is no limiter to pause', async () => {
    const { server, steps } = await oauthChain({ twist: () => ({ body: '<html>Sign in</html>' }) });
    const sheet = await server.api.build({ columns: [N_COLUMN], steps: steps.slice(1) });
    await sheet.addRows([{ n: 1 }]);
    expect((await sheet.finished())[0].cells.http_api_call_1.error).toMatch(/^oauth_refused.*no access_token/);
  });
});

describe('a token endpoint that is down', () => {
  test('holds the limiter, and neither holds nor teaches its shared limit', async () => {
    const { server, sheet, statusWhen, run, endpoint } = await oauthChain({
      twist: (_, index) => (index === 0 ? { status: 429, headers: { 'retry-after': '2' }, body: {} } : undefined),
    });
    await server.api.put('/shared-limits/crm', { rules: [{ max: 20, per: '1s' }] });
    await sheet.steps[0].configure({ shared_limit: 'crm' });
    await sheet.addRows(numberedRows(4));
    const held = await statusWhen(({ held_reason }) => held_reason?.includes('429'));
    expect(held).toMatchObject({ paused: false, held_reason: 'The token endpoint is down or busy (HTTP 429).' });
    expect(await server.api.get('/shared-limits/crm')).toMatchObject({
      status: { held_until: null, learned_share: 1, used: [0] },
    });
    expectComplete(await run([]), 4);
    expect(endpoint.calls[1].atMs - endpoint.calls[0].earliestMs).toBeGreaterThan(1990);
  });

  test('for more tries than a row has costs it none', async () => {
    useTimings({ backoffStartMs: 20 });
    const { run, endpoint } = await oauthChain({ twist: (_, index) => (index < 4 ? { status: 502 } : undefined) });
    expectComplete(await run(numberedRows(3)), 3);
    expect(endpoint.calls).toHaveLength(5);
    expect(endpoint.calls[4].atMs - endpoint.calls[0].earliestMs).toBeGreaterThan(1500);
  });
});

describe('a refresh token', () => {
  test('whose reply was lost is tried once more, and again only after a resume', async () => {
    useTimings({ backoffStartMs: 20 });
    const { sheet, statusWhen, run, refreshTokensSent } = await oauthChain({
      oauth: WITH_SEED,
      twist: (_, index) => (index < 2 ? 'reset' : undefined),
    });
    await sheet.addRows(numberedRows(2));
    const { paused_reason } = await statusWhen(({ paused, in_flight }) => paused && in_flight === 0);
    expect(paused_reason).toMatch(/Two replies of the token endpoint were lost/);
    expect(refreshTokensSent()).toEqual([SEED, SEED]);
    await sheet.steps[0].post('/resume');
    expectComplete(await run([]), 2);
  });

  test('is stored by a stop in mid-renewal, serves other areas and settings, and gives way to a new seed', async () => {
    setSecret('CLIENT', CLIENT_SECRET);
    setSecret('SEED', SEED);
    const place = freshStore();
    const { api, oauth, endpoint, issued, refreshTokensSent } = await startProvider((body, index) => ({
      body,
      delayMs: index === 0 ? 1500 : 0,
    }));
    async function start(area: 'workflows' | 'run-1', more = {}) {
      const server = await startTestServer(new Store(place, area));
      const steps = [callStep(api.url, { oauth: { ...oauth, ...WITH_SEED, ...more } })];
      const sheet = await server.api.build({ columns: [N_COLUMN], steps });
      await sheet.addRows([{ n: 1 }]);
      return { server, sheet };
    }
    const first = await start('workflows');
    await endpoint.received(1);
    await first.server.close();

    setSecret('CLIENT', 'a-new-client-secret');
    const { sheet } = await start('run-1', { scope: 'more', client_auth: 'basic' });
    await sheet.finished();
    setSecret('SEED', 'a-new-seed');
    await sheet.addRows([{ n: 2 }]);
    expect((await sheet.finished()).map((row) => row.row_status)).toEqual(['complete', 'complete']);
    expect(refreshTokensSent()).toEqual([SEED, issued[0].refresh_token, 'a-new-seed']);
  });
});

test('a reply that repeats a token is masked, in a later step too', async () => {
  const { server, steps, api, issued } = await oauthChain({ oauth: WITH_SEED });
  api.replyWith(() => ({ body: { ...issued[0] } }));
  const sheet = await server.api.build({ columns: [N_COLUMN], steps: [steps[1], callStep(api.url)] });
  await sheet.addRows([{ n: 1 }]);
  const [{ cells }] = await sheet.finished();
  const hidden = { access_token: '[secret]', refresh_token: '[secret]' };
  expect([cells.http_api_call_1.outputs, cells.http_api_call_2.outputs]).toMatchObject([hidden, hidden]);
});
