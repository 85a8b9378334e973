import { workflowGate } from './rig';

const ONE_A_SECOND = { requests: '3600' };
const DAY_MS = 86_400_000;
const IN_THREES = { batchSize: 3 };

test('a slot takes the rows at the front of one lane, and does not wait to fill', async () => {
  const gate = await workflowGate(ONE_A_SECOND, IN_THREES);
  await gate.add(4);
  await gate.add(2, { lane: 'other' });
  await gate.run(5000);

  expect(gate.slots()).toEqual([[0, 1, 2], [4, 5], [3]]);
  expect(await gate.status()).toMatchObject({ released: 6, waiting: 0, in_flight: 0 });
});

test('max_in_flight counts calls', async () => {
  const gate = await workflowGate({ ...ONE_A_SECOND, max_in_flight: '2' }, IN_THREES);
  await gate.add(9);
  await gate.run(5000, { lands: false });

  expect(gate.slots()).toEqual([
    [0, 1, 2],
    [3, 4, 5],
  ]);
});

test('daily_limit counts rows, each once however its batch is split', async () => {
  const gate = await workflowGate({ ...ONE_A_SECOND, daily_limit: '5' }, IN_THREES);
  await gate.add(7);
  await gate.run(1000, { lands: false });
  const [first, ...rest] = gate.rowsOf(gate.released[0]);
  gate.tell(first, { how: 'again', together: { id: 'left', size: 1 } });
  for (const row of rest) gate.tell(row, { how: 'again', together: { id: 'right', size: 2 } });
  for (const row of gate.rowsOf(gate.released[1])) gate.tell(row, { how: 'done' });
  await gate.run(10_000);
  expect(gate.slots()).toEqual([[0, 1, 2], [3, 4], [0], [1, 2]]);
  await gate.run(DAY_MS);

  expect(gate.slots().at(-1)).toEqual([5, 6]);
});

test('a row that returns alone is joined by new rows', async () => {
  const gate = await workflowGate(ONE_A_SECOND, IN_THREES);
  await gate.add(5);
  await gate.run(0, { lands: false });
  gate
    .rowsOf(gate.released[0])
    .forEach((row, index) => gate.tell(row, index === 1 ? { how: 'again', together: false } : { how: 'done' }));
  await gate.run(5000);

  expect(gate.slots()).toEqual([
    [0, 1, 2],
    [1, 3, 4],
  ]);
});

test('after a crash each batch goes again whole, marked with when it left', async () => {
  const gate = await workflowGate(ONE_A_SECOND, IN_THREES);
  await gate.add(2);
  await gate.run(0, { lands: false });
  await gate.add(4);
  await gate.run(1000, { lands: false });
  await gate.crash();
  await gate.run(5000);

  expect(gate.slots()).toEqual([[0, 1], [2, 3, 4], [0, 1], [2, 3, 4], [5]]);
  const [first, second] = gate.released;
  expect(gate.released.slice(2).map(({ together }) => together && [together.size, together.sentAt])).toEqual([
    [2, first.slotAt],
    [3, second.slotAt],
    undefined,
  ]);
});

test('rows that are cut from a batch go next, uncounted and with their cost given back', async () => {
  const rules = [{ max: 100, per: 'day', of: 'records' }];
  const gate = await workflowGate({ ...ONE_A_SECOND, shared_limit: 'api', daily_limit: '4' }, IN_THREES, { rules });
  await gate.add(5, { cost: { records: 10 } });
  await gate.run(0, { lands: false });
  gate.tell({ ...gate.released[0], cutTo: 1 }, {});
  await gate.run(0, { lands: false });
  expect((await gate.limits.get('api')).status.used).toEqual([10]);
  await gate.crash();
  await gate.run(10_000);

  expect(gate.slots()).toEqual([[0, 1, 2], [0], [1, 2, 3]]);
  expect(gate.released[1].together).toMatchObject({ size: 1 });
});

test('a batch costs the sum of its rows, and is cut to fit a rule and what is left of a quota', async () => {
  const rules = [
    { max: 25, per: 'second', of: 'records' },
    { max: 50, per: 'day', of: 'records' },
  ];
  const gate = await workflowGate({ shared_limit: 'api' }, IN_THREES, { rules });
  await gate.add(9, { cost: { records: 10 } });
  await gate.run(10_000);

  expect(gate.slots()).toEqual([[0, 1], [2, 3], [4]]);
});

test('a free row takes a slot, but no count, and does not wait for one', async () => {
  const gate = await workflowGate({ ...ONE_A_SECOND, daily_limit: '1' });
  await gate.add(2);
  await gate.run(0);
  await gate.add(2, { isFree: true, wasReleased: true });
  await gate.run(10_000);

  expect(gate.released.map(({ rowId, slotAt }) => [rowId, slotAt - gate.released[0].slotAt])).toEqual([
    ['0', 0],
    ['2', 1000],
    ['3', 2000],
  ]);
});

test("a batch leaves enough of the date's count for older rows whose hours open later", async () => {
  const hours = { send_hours: '09:00-10:00', timezone: 'UTC', row_timezone: '{{input.zone}}' };
  const gate = await workflowGate({ ...ONE_A_SECOND, ...hours, daily_limit: '3' }, IN_THREES);
  await gate.add(1, { zone: 'Asia/Tokyo' });
  await gate.add(2, { zone: 'America/New_York' });
  await gate.add(2, { zone: 'Asia/Tokyo' });
  await gate.run(DAY_MS - 1000);

  expect(gate.slots()).toEqual([[0], [1, 2]]);
});
