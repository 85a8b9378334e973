import { digestOf } from '../../src/engine/adding/digest';
import { RELEASES, restore } from './fixtures/restore';

test.each(RELEASES)('the rows that %s sent, or was sending, are known as sent', async (release) => {
  const { fixture, idleApi } = await restore(release);
  const api = await idleApi();
  const sheetOf = (name: string) => api.sheet(fixture.seen.workflows[name].workflow.workflow_id);
  const numbersIn = async (name: string, selector: object) =>
    (await sheetOf(name).post('/rows/list', selector)).rows.map(({ inputs }) => +inputs.n);
  expect(await numbersIn('waiting', { sent: true })).toEqual([0]);
  expect(await numbersIn('paused', { sent: true })).toEqual([]);
  expect(await numbersIn('unlimited', { sent: false })).toEqual([]);
  expect(await numbersIn('finished', { sent: true })).toEqual([0]);

  const sheet = sheetOf('waiting');
  await sheet.post('/inputs', [{ name: 'n', type: 'number', unique: true }]);
  await sheet.post('/rows/delete-all');
  const { duplicates } = await sheet.post('/rows', { rows: [{ n: 0 }, { n: 1 }] });
  expect(duplicates).toMatchObject([{ row: { n: 0 } }]);
});

test('numbers that format 2 took as they were written stay taken, and those of its rows count by their digits', async () => {
  const { fixture, idleApi, redis, keyOf } = await restore('format-2-shared');
  const { workflow, rows } = fixture.seen.workflows.imported;
  const keyIn = (name: string) => keyOf('workflows', `sheet:${workflow.workflow_id}:${name}`);
  const [indexKey] = await redis.keys(keyIn('unique:*'));
  // The fixture's three rows get phone numbers, entered as that release entered them.
  // The last is longer than one block of the hash.
  const long = `+${'9'.repeat(70)}`;
  const written = ['+1 555\u00a0010 0001', '+1 (555) 010\u20130001', long.replace('+', '+ ')];
  await redis.del(indexKey);
  for (const [place, { row_id }] of rows.entries()) {
    const record = (await redis.hget(keyIn('rows'), row_id))!;
    await redis.hset(keyIn('rows'), row_id, record.replace(/"n":\d/, `"n":"${written[place]}"`));
    await redis.hset(indexKey, digestOf(written[place]), row_id);
  }
  await redis.hset(indexKey, digestOf('+44 20 7946 0001'), '-expired', digestOf('+442079460002'), '-expired');

  const sheet = (await idleApi()).sheet(workflow.workflow_id);
  await sheet.post('/inputs', [{ name: 'n', type: 'string' }]);
  const holderOf = async (n: string) =>
    (await sheet.post('/rows', { rows: [{ n }], dry_run: true })).duplicates[0]?.row_id;
  const ids = rows.map(({ row_id }) => row_id);
  expect(await Promise.all([...written, long].map(holderOf))).toEqual([...ids, ids[2]]);
  expect(ids.slice(0, 2)).toContain(await holderOf('+15550100001'));
  expect(await Promise.all(['+44 20 7946 0001', '+44 20 7946 0002'].map(holderOf))).toEqual(['expired', 'expired']);

  await sheet.post('/rows/delete-all');
  expect(await redis.hvals(indexKey)).toEqual(['-expired', '-expired']);
});
