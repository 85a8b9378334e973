import fc from 'fast-check';
import { FAULT_TIMEOUT_MS, fleet, SHORT_LEASE_MS } from '../faults/rig';
import { startDestination, type Call } from '../support/destination';
import { limiterStep, N_COLUMN, numberedRows, range } from '../support/server';
import { useLease, useTimings } from '../support/timings';
import { until } from '../support/wait';
import { batchStep, FASTEST, keyOf, numbersIn } from './support';

jest.setTimeout(FAULT_TIMEOUT_MS);

const ROWS = 60;
const KILLS = 2;

const scenario = fc.record({
  size: fc.integer({ min: 2, max: 16 }),
  bad: fc.uniqueArray(fc.nat(ROWS - 1), { maxLength: 5 }),
  /** How the destination tells of a bad row. */
  tells: fc.constantFrom('in its result', 'in a list', 'in a list under 400', 'by refusing all'),
  ranks: fc.array(fc.nat(), { minLength: ROWS, maxLength: ROWS }),
  /** By the number of the call. */
  refusals: fc.array(fc.constantFrom(0, 0, 0, 429, 503, 'one row'), { minLength: 12, maxLength: 12 }),
});

const READING = {
  batch_results: 'results',
  batch_errors: 'errors',
  batch_row_id: '{{input.n}}',
  batch_result_id: 'n',
  batch_error_id: 'n',
};

/** It keeps no keys, so it accepts a row as often as it is sent. */
async function startApi({ bad, tells, ranks, refusals }, onAccept: (call: Call) => void) {
  const accepted = range(ROWS).map((): Call[] => []);
  const faulted = new Set<number>();
  const wait = { 'retry-after': '0.02' };
  const destination = await startDestination((call, index) => {
    const sent = numbersIn(call).sort((a, b) => ranks[a] - ranks[b]);
    const refusal = refusals[index];
    if (refusal === 429) return { status: 429, headers: wait };
    // A third 503 would rightly fail a row.
    if (refusal === 503 && !sent.some((n) => faulted.has(n))) {
      for (const n of sent) faulted.add(n);
      return { status: 503 };
    }
    const errors = sent.filter((n) => bad.includes(n)).map((n) => ({ n, error: `bad ${n}` }));
    if (errors.length > 0 && tells === 'by refusing all') return { status: 422, body: { error: errors[0].error } };
    if (errors.length > 0 && tells === 'in a list under 400') return { status: 400, body: { errors } };

    const results = sent
      .filter((n) => !bad.includes(n))
      .map((n, place) => {
        if (refusal === 'one row' && place === 0) return { n, status: 429, headers: wait };
        accepted[n].push(call);
        return { n, id: `id-${n}` };
      });
    onAccept(call);
    return { body: tells === 'in its result' ? { results: [...errors, ...results] } : { results, errors } };
  });
  return { ...destination, accepted };
}

test('whatever the sizes, bad rows, orders, refusals and kills, each row ends with its own result', async () => {
  useLease(SHORT_LEASE_MS);
  useTimings({ retryWaitsMs: [10, 10], backoffStartMs: 10 });
  const servers = fleet();
  let server = await servers.start();
  let [living, callsToLive] = [0, Infinity];
  const onAccept = (call: Call) => {
    const isOfLiving = call.headers['x-process'] === `process-${living}`;
    if (isOfLiving && living < KILLS && --callsToLive === 0) server.signal('SIGKILL');
  };

  const runs = [];
  for (const plan of fc.sample(scenario, { seed: 21, numRuns: 8 })) {
    const api = await startApi(plan, onAccept);
    const headers = [{ name: 'x-process', value: '{{secret.PROCESS}}' }];
    const call = batchStep(api.url, { ...READING, headers, batch_size: `${plan.size}` });
    const sheet = await server.api.build({ columns: [N_COLUMN], steps: [limiterStep(FASTEST), call] });
    await sheet.steps[0].post('/pause');
    await sheet.addRows(numberedRows(ROWS));
    runs.push({ ...plan, ...api, id: sheet.id });
  }
  await Promise.all(runs.map(({ id }) => server.api.sheet(id).step('rate_limiter_1').post('/resume')));
  for (; living < KILLS; living++) {
    callsToLive = 4;
    await until(() => !server.isRunning(), 'a kill', 20_000);
    server = await servers.start();
  }

  let [repeats, unknown] = [0, 0];
  const isOfKilled = (call: Call) => call.headers['x-process'] !== `process-${KILLS}`;
  for (const { id, bad, accepted, calls } of runs) {
    const rows = await server.api.sheet(id).finished(40_000);
    expect(rows).toHaveLength(ROWS);
    for (const { inputs, cells } of rows) {
      const [n, cell] = [inputs.n, cells.http_api_call_1];
      const own = calls.filter((call) => numbersIn(call).includes(n));
      // Only a crash repeats a row that was accepted, and then in the very same request.
      for (const call of accepted[n].filter((call) => call !== own.at(-1))) {
        const next = own[own.indexOf(call) + 1];
        expect([isOfKilled(call), keyOf(next), next.body]).toEqual([true, keyOf(call), call.body]);
        repeats++;
      }

      if (cell.error?.startsWith('outcome_unknown')) {
        // A batch that may have arrived is not split. So a bad row leaves the others in doubt, if the destination
        // refuses them all for it. A kill between the saves of a batch's rows does so too.
        const isParted = cell.error.includes('cannot be sent again as it was');
        if (!isParted) expect([400, 422]).toContain(own.at(-1)!.status);
        if (!isParted) expect(cell.error).toMatch(/earlier attempt may have arrived|400 with no result/);
        expect(accepted[n].filter((call) => !isOfKilled(call))).toEqual([]);
        unknown++;
      } else if (bad.includes(n)) {
        expect(cell).toMatchObject({ status: 'failed', error: expect.stringMatching(`bad ${n}\\b`) });
      } else {
        expect(cell).toMatchObject({ status: 'complete', outputs: { id: `id-${n}` } });
        expect(accepted[n]).not.toEqual([]);
      }
    }
  }
  expect(repeats).toBeGreaterThan(0);
  expect(unknown).toBeLessThan((runs.length * ROWS) / 2);
});
