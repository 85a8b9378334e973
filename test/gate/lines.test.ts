import { START, workflowGate } from './rig';

const ONE_A_SECOND = { requests: '3600' };

test("rows under way keep their pace while new ones wait for the rest of the date's count", async () => {
  const hours = { send_hours: '09:00-10:00', timezone: 'UTC', row_timezone: '{{input.zone}}', daily_limit: '1' };
  const gate = await workflowGate({ ...ONE_A_SECOND, ...hours }, { accounts: { later: 'later' } });
  await gate.add(1, { zone: 'America/New_York' });
  await gate.add(1, { zone: 'Asia/Tokyo' });
  await gate.add(2, { zone: 'Asia/Tokyo', line: 'later', wasReleased: true, isFree: true });
  await gate.run(5000);

  expect(gate.released.map(({ rowId, slotAt }) => [rowId, slotAt - START])).toEqual([
    ['2', 0],
    ['3', 1000],
  ]);
});

test('a row goes again after a refusal, though the rules on which it drew have gone meanwhile', async () => {
  const rule = { max: 1, per: 'second' };
  const gate = await workflowGate({ shared_limit: 'api' }, {}, { rules: [rule] });
  await gate.add(1);
  await gate.run(0, { lands: false });
  await gate.setShared({ rules: [{ ...rule, per_key: true }] });
  const report = { verdict: 'refused', step: 'call', holdMs: 2000, backoff: { startMs: 1000, maxMs: 60_000 } } as const;
  gate.tell(gate.released[0], { how: 'again', report });
  await gate.run(10_000);

  expect(gate.released.map(({ rowId }) => rowId)).toEqual(['0', '0']);
  expect(gate.released[1].slotAt - START).toBeGreaterThanOrEqual(2000);
});
