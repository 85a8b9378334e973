import { restore } from './fixtures/restore';

test('a POST that an earlier release failed on a 500 or 502 may have arrived, and is not retried unasked', async () => {
  const { fixture, idleApi } = await restore('format-2-failed');
  const api = await idleApi();
  const retried: Record<string, number[]> = {};

  for (const { workflow_id, name } of await api.get('/workflows')) {
    const sheet = api.sheet(workflow_id);
    await sheet.post('/run-failed', {});
    const rows = await sheet.rows();
    retried[name] = rows.filter(({ row_status }) => row_status === 'running').map(({ inputs }) => inputs.n);
    expect(rows.map(({ inputs }) => inputs.data)).toEqual(Array(4).fill((fixture as any).decoy));
  }

  expect(retried).toEqual({ POST: [422, 503], PUT: [422, 500, 502, 503] });
});
