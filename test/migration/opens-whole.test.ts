/** What each release stored reads as it did then, and the work goes on from where it was. */
import { throttleOn } from '../../src/library/throttle';
import { RetryLater, type ReleasedRow } from '../../src';
import { setSecret } from '../http/support';
import { resultsOf } from '../run/job';
import { onCleanup } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { FASTEST, openLimiter, rowsNamed } from '../support/library';
import { numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';
import { fixtureOf, RELEASES, restore } from './fixtures/restore';
import { LIMITERS, NOW, START, THROTTLE } from './fixtures/views';

const TOMORROW = Date.parse('2024-01-09T00:00:00Z');

describe.each(RELEASES)('%s', (release) => {
  const fixture = fixtureOf(release);

  test.each(['library', 'workflows'] as const)(
    'the area %s shows what it showed, and no old job is left',
    async (area) => {
      const { views, redis, keyOf } = await restore(release);

      expect(await views[area]()).toMatchObject(fixture.seen[area]);
      expect(await redis.mget(keyOf(area, 'format'), keyOf(area, 'migration'))).toEqual(['3', null]);
      for (const old of ['bull:*', 'jobs:*', 'migration*']) expect(await redis.keys(keyOf(area, old))).toEqual([]);
    },
  );

  test("the library's rows go on, each when it may, with their data, attempts and ids", async () => {
    const { clock } = await restore(release);
    const [calls, errors]: [ReleasedRow[], Error[]] = [[], []];
    const onRelease = (row: ReleasedRow) => void calls.push(row);
    const limiter = openLimiter({ onRelease, onError: (error) => errors.push(error) }, clock.store());
    const sent = () =>
      Object.fromEntries(
        LIMITERS.map((id) => [id, calls.flatMap((call) => (call.limiterId === id ? call.rowId : [])).join('')]),
      );
    await limiter.submit('daily', rowsNamed('c', 'd'));
    expect(await limiter.submit('waiting', rowsNamed('b', 'y'))).toEqual({ added: 0, duplicates: 2 });
    await clock.runFrom(NOW);

    await until(() => calls.length >= 7, 'the rows that are due');
    const soon = { flying: 'ab', 'backing-off': 'ab', retrying: 'ab', incomplete: '' };
    expect(sent()).toEqual({ ...soon, waiting: '', paused: '', held: '', daily: 'c', 'given-up': '' });
    expect(await limiter.position('daily', 'd')).toMatchObject({ waiting_for: 'daily_limit' });

    await clock.runFrom(TOMORROW);
    for (const id of ['waiting', 'paused', 'held']) await limiter.configure(id, { inputs: FASTEST });
    await limiter.resume('paused');
    await limiter.submit('given-up', rowsNamed('a'));
    await until(() => calls.length >= 16, 'all rows');
    const later = { waiting: expect.stringMatching(/^(ybc|byc|bcy)$/), paused: 'ab', held: 'ab', daily: 'cd' };
    expect(sent()).toEqual({ ...soon, ...later, 'given-up': 'a' });

    const callOf = (id: string, rowId: string) => calls.find((call) => call.limiterId === id && call.rowId === rowId);
    for (const id of ['flying', 'held', 'backing-off', 'retrying']) {
      const first = fixture.deliveries.find(({ limiterId }) => limiterId === id);
      expect(callOf(id, 'a')).toMatchObject({ ...first, data: { name: 'Zoë a' }, attempt: id === 'retrying' ? 2 : 1 });
    }
    expect(callOf('waiting', 'y')).toMatchObject({ key: 'Ünï', data: { name: 'Zoë y' } });
    expect(await limiter.status('given-up')).toMatchObject({ given_up: 0 });
    expect(errors).toEqual([]);
  });

  test('a back-off goes on doubling', async () => {
    const { clock } = await restore(release);
    const onRelease = ({ limiterId }: ReleasedRow) => limiterId === 'backing-off' && Promise.reject(new RetryLater());
    const limiter = openLimiter({ onRelease }, clock.store());
    await clock.set(NOW + 60_000);

    const heldUntil = await until(async () => (await limiter.status('backing-off')).held_until, 'the next hold');
    expect(Date.parse(heldUntil)).toBe(NOW + 62_000);
  });

  test("the library's throttle windows are as full as they were, until they end", async () => {
    const { clock, views } = await restore(release);
    await views.library();
    const { check, close } = throttleOn(clock.store(), { ...THROTTLE, limit: `${THROTTLE.limit}` });
    onCleanup(close);

    expect(await check(['full', 'half', 'half'])).toEqual([false, true, false]);
    await clock.set(START + 3_600_000);
    expect(await check(['full'])).toEqual([true]);
  });

  test("the workflows' rows go on, each when it may, and only calls that were open or refused repeat", async () => {
    const { clock } = await restore(release);
    // The order of calls is judged, and many lanes open their connections at once.
    const destination = await startDestination(undefined, { keepsConnections: false });
    setSecret('PORT', `${destination.port}`);
    const { api, logs } = await startTestServer(clock.store('workflows'));
    const sheet = (name: string) => api.sheet(fixture.seen.workflows[name].workflow.workflow_id);
    const limiterOf = (name: string) => sheet(name).step('rate_limiter_1');
    function sent() {
      const byPath: Record<string, string> = {};
      for (const { url, json } of destination.calls) byPath[url.slice(1)] = (byPath[url.slice(1)] ?? '') + json.n;
      // These have several lanes, or none, and so no one order.
      for (const path of ['unlimited', 'keyed', 'keyed-second']) byPath[path] &&= [...byPath[path]].sort().join('');
      return byPath;
    }
    await sheet('daily').addRows(numberedRows(2, 2));
    await sheet('throttled').addRows(numberedRows(2, 4));
    await clock.runFrom(NOW);

    for (const name of ['flying', 'unlimited', 'second line', 'keyed second line']) await sheet(name).finished();
    const soon = { flying: '0123', unlimited: '0123', second: '123', 'keyed-second': '0123' };
    expect(sent()).toEqual({ ...soon, daily: '2' });
    const throttled = (await sheet('throttled').finished()).map((row) => row.cells.throttle_1.status);
    expect(throttled.slice(4)).toEqual(['complete', 'condition_not_met']);

    await clock.runFrom(TOMORROW);
    for (const name of ['waiting', 'paused', 'stopped', 'held', 'delayed', 'second call refused']) {
      await limiterOf(name).configure(FASTEST);
    }
    await limiterOf('paused').post('/resume');
    await sheet('stopped').post('/run-all');
    await sheet('finished').post('/run-failed');
    for (const [name, { limiter }] of Object.entries(fixture.seen.workflows)) {
      expect((await sheet(name).finished()).filter((row) => row.row_status !== 'complete')).toEqual([]);
      if (limiter)
        expect(await limiterOf(name).get('/limiter')).toMatchObject({ waiting: 0, in_flight: 0, released: 4 });
    }
    expect(sent()).toEqual({
      ...{ ...soon, daily: '23', waiting: '123', keyed: '23', paused: '0123', stopped: '123', held: '0123' },
      ...{ delayed: '0123', accepted: '123', refused: '0123', finished: '1' },
    });

    const calls = destination.calls.map(({ url, json, headers }) => ({
      url,
      n: +json.n,
      key: headers['idempotency-key'],
    }));
    const repeated = fixture.calls.filter(({ url }) => /flying|unlimited|keyed-second|held|refused/.test(url));
    expect(repeated).toHaveLength(10);
    expect(calls).toEqual(expect.arrayContaining(repeated));
    expect(logs.filter(({ level }) => level >= 50)).toEqual([]);
  });

  test('a complete row expires, also if the release did not note when it finished', async () => {
    const { clock } = await restore(release);
    const { api } = await startTestServer(clock.store('workflows'));
    const id = fixture.seen.workflows.finished.workflow.workflow_id;
    const statuses = async () => (await api.sheet(id).rows()).map((row) => row.row_status);
    expect(await statuses()).toContain('complete');
    // Rows of other workflows come due meanwhile. With no port, they fail before any call.
    await clock.set(NOW + 60_000);
    await api.patch(`/workflows/${id}`, { keep_finished_days: 30 / 86_400 });

    await until(async () => (await statuses()).join() === 'has_failures', 'the complete rows to go');
  });

  describe('a stopped `rowgate run`', () => {
    async function stoppedRun(inputs: object = FASTEST, shared_limits?: object) {
      const [restored, destination] = [await restore(release), await startDestination()];
      const workflow = JSON.parse(fixture.runFiles['workflow.json']);
      workflow.steps[0].inputs = inputs;
      const files = { 'workflow.json': JSON.stringify({ ...workflow, shared_limits }) };
      const run = (...flags: string[]) => restored.run(destination.port, flags, files);
      return { ...restored, run, sent: () => destination.calls.map(({ json }) => json.n) };
    }

    test('goes on where it was, and migrates nothing but itself', async () => {
      const { run, sent, stored } = await stoppedRun();
      const others = () => Promise.all([stored('library'), stored('workflows')]);
      const before = await others();

      const { code, stdout, stderr } = await run();
      expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('1 of 3 rows are done') });
      expect(sent()).toEqual(['1', '2']);
      expect(resultsOf(stdout).map((row) => row.row_status)).toEqual(Array(3).fill('complete'));
      expect(await others()).toEqual(before);
    });

    test('goes on where it was when it has gained a shared limit', async () => {
      const { run, sent } = await stoppedRun({ shared_limit: 'crm' }, { crm: { rules: [{ max: 25, per: 'second' }] } });
      expect(await run()).toMatchObject({ code: 0, stderr: expect.stringContaining('1 of 3 rows are done') });
      expect(sent()).toEqual(['1', '2']);
    });

    test('is not changed by --dry-run', async () => {
      const { run, sent, stored } = await stoppedRun();
      const before = await stored();

      expect(await run('--dry-run')).toMatchObject({ code: 0, stderr: expect.stringContaining('An earlier rowgate') });
      expect(await stored()).toEqual(before);
      expect(sent()).toEqual([]);
    });

    test('is refused and not changed, if its format is newer', async () => {
      const { run, sent, stored, redis, options } = await stoppedRun();
      await redis.set(
        (await redis.keys(`rowgate:{${options.namespace}*run-*:format`)).find((key) => !key.includes('run-names'))!,
        4,
      );
      const before = await stored();

      expect(await run()).toMatchObject({ code: 2, stderr: expect.stringMatching(/version 4.*Upgrade rowgate/) });
      expect(await stored()).toEqual(before);
      expect(sent()).toEqual([]);
    });
  });
});
