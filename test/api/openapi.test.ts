import { randomUUID } from 'node:crypto';
import Ajv from 'ajv/dist/2020';
import { startDestination } from '../support/destination';
import { expectFailure, when } from '../support/problems';
import { callStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';
import { HEAVY_TEST_MS, until } from '../support/wait';

jest.setTimeout(HEAVY_TEST_MS);

const W = '/workflows/{workflow_id}';
const L = '/shared-limits/{name}';
const S = `${W}/sheets/{sheet_id}`;
const A = `${S}/actions/{action_instance_id}`;

async function openApi() {
  const server = await startTestServer();
  const document: any = await (await fetch(`${server.url}/openapi.json`)).json();
  const operations = Object.entries<any>(document.paths)
    .filter(([path]) => path.startsWith('/api/v1/'))
    .flatMap(([path, methods]) =>
      Object.entries<any>(methods).map(([method, operation]) => ({
        ...operation,
        method: method.toUpperCase(),
        path: path.slice('/api/v1'.length),
      })),
    );
  return { ...server, operations };
}

const fill = (path: string, ids: Record<string, string>) => path.replace(/\{(\w+)\}/g, (_, name) => ids[name]);

test('a walk over every documented route sends and gets what its schemas say', async () => {
  const [{ api, operations }, destination] = await Promise.all([openApi(), startDestination()]);
  const ajv = new Ajv({ allowUnionTypes: true });
  const problemsOf = (part: any, value: unknown) =>
    ajv.validate(part.content['application/json'].schema, value) ? [] : ajv.errors;
  const unvisited = new Set(operations);
  const ids: Record<string, string> = { action_instance_id: 'rate_limiter_1', import_id: 'n', name: 'n' };

  async function call(method: string, path: string, body?: unknown, status = 200) {
    const operation = operations.find((candidate) => candidate.method === method && candidate.path === path);
    const answer = await api.request(method, fill(path, ids), body);
    expect(answer.body).toMatchObject({ status });
    if (body) expect(problemsOf(operation.requestBody, body)).toEqual([]);
    expect(problemsOf(operation.responses[status] ?? operation.responses.default, answer.body)).toEqual([]);
    unvisited.delete(operation);
    return answer.body.data;
  }

  ids.workflow_id = ids.sheet_id = (await call('POST', '/workflows', { name: 'Walk' })).workflow_id;
  await call('POST', `${S}/inputs`, [{ ...N_COLUMN, description: 'A number' }]);
  await call('POST', `${S}/actions/add`, { action_id: 'rate_limiter', name: 'Pace' });
  await call('PATCH', A, { inputs: { requests: '1', per: 'day', burst: '1' }, note: 'Slow' });
  await call('PATCH', A, { inputs: { requests: '0' } }, 400);
  await call('POST', `${S}/actions/add`, { action_id: 'http_api_call' });
  const { row_ids } = await call('POST', `${S}/rows`, { rows: [...numberedRows(3), { x: 1 }, 7] });

  ids.action_instance_id = 'http_api_call_1';
  await call('PATCH', A, { inputs: callStep(destination.url).inputs, run_if: { conditions: when('.n', 'is', '0') } });
  await call('POST', `${A}/preview`, { row_id: row_ids[0] });
  await call('POST', '/sample-reply', { inputs: {}, rows: ['0'], status: 200, body: '[{"id": 1}]' });
  await call('POST', `${A}/token`, {}, 404);
  await call('PATCH', `${A}/move`, { after: 'rate_limiter_1' });
  await call('PATCH', `${A}/name`, { name: 'Send' });
  await call('POST', `${A}/notes`, { note: 'To the CRM' });
  await call('POST', `${A}/run`, { row_ids, run_next_action: true });
  await call('GET', '/user');
  for (const method of ['DELETE', 'PUT']) await call(method, `${W}/intake`);
  await call('PATCH', W, { name: 'Stroll', keep_finished_days: 30 });
  await call('POST', `${S}/run`, { row_ids: [row_ids[0]] });
  await until(async () => (await call('GET', `${S}/summary`)).rows.complete === 1, 'the first row');
  await call('GET', `${A}/outputs`);
  await call('POST', `${S}/run-all`, { rerun: false });

  ids.action_instance_id = 'rate_limiter_1';
  await until(async () => (await call('GET', `${A}/limiter`)).waiting === 2, 'two rows to wait');
  await call('GET', `${A}/releases`);
  await call('DELETE', A, undefined, 409);
  for (const path of [`${S}/rows/list`, `${A}/pause`, `${S}/rows/list`, `${A}/resume`]) await call('POST', path);
  for (const path of ['/actions', '/workflows', W, `${S}/inputs`, `${S}/actions/graph`, A]) await call('GET', path);
  await call('POST', '/forecast', { inputs: { requests: '1' }, arrivals: [{ at: '2030-01-01T00:00Z', rows: 2 }] });
  await call('POST', `${S}/rows/delete`, { row_ids: [row_ids[2]] });
  await call('POST', `${S}/inputs`, [{ ...N_COLUMN, unique: true }]);
  await call('POST', `${S}/rows`, { rows: numberedRows(4), import: { import_id: 'n', total_rows: 9, offset: 0 } });
  await call('GET', `${S}/imports`);
  await call('GET', `${S}/imports/{import_id}`);
  await call('PATCH', `${S}/imports/{import_id}`, { dismissed: true });
  ids.row_id = row_ids[0];
  await call('PATCH', `${S}/rows/{row_id}`, { inputs: { n: 10 } });
  await call('POST', `${S}/rows`, { rows: numberedRows(2), on_duplicate: 'update', dry_run: true });
  await call('POST', `${S}/rows/count`, { sent: false });
  await call('POST', `${S}/rows/list`, { search: '3', filters: [{ variable: 'n', operator: 'is', values: [3] }] });
  await call('DELETE', `${S}/imports/{import_id}`);
  await call('GET', `${S}/failures`);
  await call('POST', `${S}/run-failed`, { skip_may_have_arrived: true });
  for (const path of ['stop', 'rows/delete-all']) await call('POST', `${S}/${path}`);
  await call('PUT', L, { rules: [{ max: 5, per: 'day', timezone: 'UTC' }], max_in_flight: '2' });
  await call('PATCH', A, { inputs: { shared_limit: 'n' } });
  ids.name = 'shared_limit';
  await call('POST', `${A}/options/{name}`, {});
  ids.name = 'n';
  for (const path of [`${L}/pause`, `${L}/resume`]) await call('POST', path);
  const copy = await call('POST', '/workflows', await call('GET', `${W}/file`));
  await api.delete(`/workflows/${copy.workflow_id}`);
  for (const path of ['/shared-limits', L]) await call('GET', path);
  for (const path of [A, `${S}/inputs/{name}`, W, L]) await call('DELETE', path);

  expect([...unvisited].map(({ method, path }) => `${method} ${path}`)).toEqual([]);
});

test('every route wants the key, refuses an unknown key in its body, and knows a missing workflow', async () => {
  const { url, api, operations } = await openApi();
  const { id } = await api.build({ columns: ['n'], steps: [{ action_id: 'rate_limiter' }] });
  const pathOf = (path: string, id: string) =>
    fill(path, {
      workflow_id: id,
      sheet_id: id,
      action_instance_id: 'rate_limiter_1',
      import_id: 'n',
      row_id: id,
      name: 'n',
    });
  const bodies: Record<string, unknown> = {
    inputs: [],
    add: { action_id: 'filter' },
    move: { after: 'input' },
    name: { name: 'Send' },
    notes: { note: '' },
    preview: { row_id: id },
    rows: { rows: [{}] },
    '{row_id}': { inputs: {} },
    delete: { row_ids: [] },
    run: { first_10: true },
  };

  expect(operations.length).toBeGreaterThan(25);
  for (const { method, path } of operations) {
    bodies['{import_id}'] = method === 'PATCH' ? { dismissed: true } : undefined;
    expect((await fetch(`${url}/api/v1${pathOf(path, id)}`, { method })).status).toBe(401);
    const body =
      method === 'GET' ? undefined : path === `${A}/run` ? { row_ids: [id] } : bodies[path.split('/').at(-1)];
    if (path.startsWith(W)) expectFailure(await api.request(method, pathOf(path, randomUUID()), body), 404, 'workflow');
    if (method === 'GET') continue;
    const unknown = { trial: true };
    const answer = await api.request(method, pathOf(path, id), Array.isArray(body) ? [unknown] : unknown);
    expect(expectFailure(answer, 400)).toContain('trial:unknown_field');
  }
});
