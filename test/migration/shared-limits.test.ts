/** What only format 2 can hold: see fixtures/shared.ts. */
import { createSharedLimit, type ReleasedRow } from '../../src';
import { setSecret } from '../http/support';
import { onCleanup } from '../support/cleanup';
import { startDestination } from '../support/destination';
import { FASTEST, openLimiter } from '../support/library';
import { startTestServer } from '../support/server';
import { until } from '../support/wait';
import { restore, type Restored } from './fixtures/restore';
import { NOW, sharedViews, START } from './fixtures/views';

const HOUR_MS = 3_600_000;
const restoreShared = () => restore('format-2-shared');
const sheetId = ({ fixture }: Restored, name: string) => fixture.seen.workflows[name].workflow.workflow_id;

test('shared limits and their members show what they showed', async () => {
  const { fixture, idleApi, views, clock } = await restoreShared();
  const { shared, workflows } = fixture.seen;
  expect(shared).toMatchObject({
    used: { status: { used: [3], waiting: 1 } },
    daily: { status: { used: [2] } },
    held: { status: { held_until: new Date(START + 600_000).toISOString(), learned_share: 0.93 } },
    flying: { status: { in_flight: 1, used: [80] } },
    proxied: { proxyPath: expect.stringMatching(/.{20}/), status: { paused: true, used: [1] } },
  });

  const api = await idleApi();
  // Until the library's area is migrated too, its members are listed, and their rows are not counted.
  expect((await sharedViews(api)).daily.status.members).toEqual([{ name: 'daily', waiting: 0 }]);
  expect(await api.request('DELETE', '/shared-limits/daily')).toMatchObject({ status: 409 });
  await openLimiter({}, clock.store()).status('daily');
  expect(await sharedViews(api)).toMatchObject(shared);
  const seen = await views.workflows();
  for (const name of ['used', 'keys', 'flying', 'imported']) expect(seen[name]).toMatchObject(workflows[name]);
  const data = ({ rows }: any) =>
    JSON.stringify(rows.map((row: any) => [row.inputs, row.cells.http_api_call_1.outputs]));
  expect(data(seen.awkward)).toBe(data(workflows.awkward));
  expect(seen.awkward.summary).toMatchObject(workflows.awkward.summary);
});

test('members go on when their windows, their day and their hold allow, and no sooner', async () => {
  const restored = await restoreShared();
  const { clock } = restored;
  const [destination, delivered] = [await startDestination(), [] as string[]];
  setSecret('PORT', `${destination.port}`);
  const { api, logs } = await startTestServer(clock.store('workflows'));
  const onRelease = ({ limiterId, rowId }: ReleasedRow) => void delivered.push(`${limiterId} ${rowId}`);
  openLimiter({ onRelease }, clock.store());
  const sent = () => [...destination.calls.map(({ url, json }) => `${url} ${json.n}`), ...delivered].sort();
  const finished = (name: string) => api.sheet(sheetId(restored, name)).finished();

  await clock.runFrom(NOW);
  await finished('flying');
  const expected = ['/flying 1', '/flying 2', '/flying 3'];
  expect(sent()).toEqual(expected);

  await clock.runFrom(START + HOUR_MS);
  await Promise.all([finished('awkward'), until(() => delivered.length >= 3, 'the rows that were held')]);
  expected.push('/after 1', 'held a', 'held b', 'held c');
  expect(sent()).toEqual(expected.sort());

  await clock.runFrom(START + 3 * HOUR_MS);
  await Promise.all([finished('used'), finished('keys')]);
  expected.push('/used 3', '/keys 2', '/keys 3');
  expect(sent()).toEqual(expected.sort());

  await clock.runFrom('2024-01-09T00:00:00-05:00');
  await until(() => delivered.includes('daily c'), "the next day's row");
  expect(logs.filter(({ level }) => level >= 50)).toEqual([]);
});

test('unique values stay taken, and an import can be finished or undone', async () => {
  const restored = await restoreShared();
  const sheet = (await restored.idleApi()).sheet(sheetId(restored, 'imported'));
  const numbers = async () => (await sheet.rows()).map((row) => row.inputs.n);
  expect(await sheet.get('/imports')).toMatchObject(restored.fixture.seen.imports);

  await sheet.post('/rows', { rows: [{ n: 3 }], import: { import_id: 'half', total_rows: 2, offset: 1 } });
  await sheet.post('/rows', { rows: [{ n: 0 }, { n: 2 }, { n: 4 }] });
  expect(await numbers()).toEqual([0, 1, 2, 3, 4]);
  await sheet.delete('/imports/whole');
  expect(await numbers()).toEqual([2, 3, 4]);
});

test('a stopped run with unique_by sends what still waits, and only the new rows of another file', async () => {
  const [{ fixture, run, stored }, destination] = [await restoreShared(), await startDestination()];
  const workflow = JSON.parse(fixture.runFiles['workflow.json']);
  workflow.steps[0].inputs = FASTEST;
  const before = await stored('shared');

  const files = { 'workflow.json': JSON.stringify(workflow), 'rows.csv': 'n\n0\n2\n3\n' };
  expect(await run(destination.port, [], files)).toMatchObject({ code: 0 });
  expect(destination.calls.map(({ json }) => json.n)).toEqual(['1', '2', '3']);
  // It names no shared limit, so the old processes that do can go on.
  expect(await stored('shared')).toEqual(expect.arrayContaining(before));
});

test('--dry-run reads an old shared limit, and leaves it old', async () => {
  const [{ fixture, run, stored }, destination] = [await restoreShared(), await startDestination()];
  const workflow = JSON.parse(fixture.runFiles['workflow.json']);
  workflow.steps[0].inputs = { shared_limit: 'used' };
  const before = await stored('shared');

  const { code, stdout } = await run(destination.port, ['--dry-run'], { 'workflow.json': JSON.stringify(workflow) });
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('"max":3') });
  expect(await stored('shared')).toEqual(before);
});

describe('beside a new server', () => {
  test('old members and callers say to upgrade and get no slot, and old limiters that are no members go on', async () => {
    const { idleApi, releasedOperation } = await restoreShared();
    await (await idleApi()).get('/workflows');

    const turn = releasedOperation('library', 'limiter.turn');
    const requests = ['daily', 'plain'].map((id) => ({ id, claim: true }));
    const { result, faults } = await turn.send({ turn: turn.args.turn + 100, ends: [], lateCalls: [], requests });
    expect(faults).toEqual([expect.stringMatching(/shared limit daily .*Upgrade rowgate/)]);
    expect(result).toMatchObject({ releases: {}, answers: [expect.any(Number), { inputs: expect.any(String) }] });
    await expect(releasedOperation('shared', 'caller.turn').send()).rejects.toThrow(/Upgrade rowgate/);
  });

  test('a limit that an old process makes later is migrated when it is first used', async () => {
    const { idleApi, releasedOperation } = await restoreShared();
    const api = await idleApi();
    await api.get('/shared-limits');
    // The library's area is still old, and every script of that release can save a limit.
    const save = releasedOperation('workflows', 'shared.save');
    const saveLate = () => save.send({ name: 'late', ifRev: '' }, 'library');
    expect(await saveLate()).toMatchObject({ result: true });

    expect(await api.get('/shared-limits/late')).toMatchObject({ name: 'late' });
    await expect(saveLate()).rejects.toThrow(/Upgrade rowgate/);
  });
});

test('a caller migrates the shared limits, and no other area', async () => {
  const { options, stored, releasedOperation } = await restoreShared();
  const others = () => Promise.all([stored('library'), stored('workflows')]);
  const [before, oldStatus] = [await others(), releasedOperation('workflows', 'shared.status')];
  await oldStatus.send();
  const limit = createSharedLimit({ ...options, name: 'declared' });
  onCleanup(limit.close);

  expect(await limit.schedule(() => 'sent')).toBe('sent');
  expect(await others()).toEqual(before);
  await expect(oldStatus.send()).rejects.toThrow(/Upgrade rowgate/);
});
