import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readSecret } from '../../actions/http_api_call/secret-sources';
import { onCleanup, tempDir } from '../support/cleanup';
import { startCommand } from '../support/command';
import { startDestination } from '../support/destination';
import { freshStore } from '../support/redis';
import { callStep, limiterStep, numberedRows, startTestServer } from '../support/server';
import { until } from '../support/wait';
import { callWith, FASTEST, pairs, setSecret } from './support';

function secretsFolder(files: Record<string, string>) {
  const folder = tempDir();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  process.env.ROWGATE_SECRETS_DIR = folder;
  onCleanup(() => delete process.env.ROWGATE_SECRETS_DIR);
  return folder;
}

const bearer = (reference: string) => ({ headers: pairs({ Authorization: `Bearer ${reference}` }) });

test('a file goes before the variable, loses one final line break, and is hidden in the reply', async () => {
  secretsFolder({ A: 'from-file\r\n', B: 'two-breaks\n\n' });
  setSecret('A', 'from-variable');
  setSecret('C', 'only-variable');
  const { url, calls } = await startDestination(({ json }) => ({ body: json }));
  const body = pairs({ a: '{{secret.A}}', b: '{{secret.B}}', c: '{{secret.C}}' });
  const [cell] = await callWith({ endpoint: url, body });
  expect(calls[0].json).toEqual({ a: 'from-file', b: 'two-breaks\n', c: 'only-variable' });
  expect(cell.outputs).toEqual({ a: '[secret]', b: '[secret]\n', c: '[secret]' });
});

test('only a file directly in the folder is a secret, and an error says where it was looked for', () => {
  const folder = secretsFolder({});
  mkdirSync(join(folder, 'inner'));
  writeFileSync(join(folder, 'inner', 'A'), 'text');
  expect(() => readSecret('inner/A')).toThrow('which is unset.');
  expect(() => readSecret('inner')).toThrow('it must be a file');
  expect(() => readSecret('A')).toThrow(`ROWGATE_SECRET_A, which is unset, or the file ${join(folder, 'A')}`);
});

test('a file that stays deleted stops being a secret', async () => {
  const folder = secretsFolder({ A: 'from-file' });
  setSecret('A', 'from-variable');
  expect(readSecret('A').text).toBe('from-file');
  rmSync(join(folder, 'A'));
  await until(() => readSecret('A').text === 'from-variable', 'the variable to take over');
});

test('a file is replaced in mid-run, in each of the usual ways, and no row fails', async () => {
  const tokens = (round: number) => JSON.stringify({ acme: `token-${round}` });
  const path = join(secretsFolder({ TOKENS: tokens(0) }), 'TOKENS');
  const { url, calls, received } = await startDestination();
  const { api } = await startTestServer();
  const steps = [limiterStep(FASTEST), callStep(url, bearer('{{secret.TOKENS[input.tenant]}}'))];
  const sheet = await api.build({ columns: ['n', 'tenant'], steps });
  await sheet.addRows(numberedRows(75).map((row) => ({ ...row, tenant: 'acme' })));
  await received(1);

  const breaks = [() => rmSync(path), () => writeFileSync(path, ''), () => writeFileSync(path, '{"acme": "tok')];
  for (const [index, breakFile] of breaks.entries()) {
    breakFile();
    await received(calls.length + 5);
    writeFileSync(`${path}.new`, tokens(index + 1));
    renameSync(`${path}.new`, path);
    await until(() => calls.at(-1)!.headers.authorization === `Bearer token-${index + 1}`, 'the new token');
  }
  const rows = await sheet.finished();
  expect(rows.filter((row) => row.row_status !== 'complete')).toEqual([]);
  expect(new Set(calls.map(({ headers }) => headers.authorization)).size).toBe(4);
});

test('each row sends its own entry, and one with none fails and names no other', async () => {
  setSecret('TOKENS', JSON.stringify({ acme: 'tok-a', 'globex.com': 'tok-g', blank: '' }));
  const { url, calls } = await startDestination(({ headers }) => ({ body: { seen: headers.authorization } }));
  const rows = ['acme', 'globex.com', 'initech', 'constructor', 'blank'].map((tenant) => ({ tenant }));
  const cells = await callWith({ endpoint: url, ...bearer('{{secret.TOKENS[input.tenant]}}') }, rows);
  expect(calls.map(({ headers }) => headers.authorization).sort()).toEqual(['Bearer tok-a', 'Bearer tok-g']);
  expect(cells.map(({ status }) => status)).toEqual(['complete', 'complete', 'failed', 'failed', 'failed']);
  expect(cells[0].outputs).toEqual({ seen: 'Bearer [secret]' });
  expect(cells[2].error).toMatch(/^secret_entry_missing: .*"initech"/);
  expect(JSON.stringify(cells)).not.toMatch(/acme|globex|tok-/);
});

test('bad brackets are refused, a missing column is warned of, and a preview reads no entry', async () => {
  const { api } = await startTestServer();
  const sheet = await api.build({ columns: ['n', 'tenant'], steps: [callStep('http://127.0.0.1:1')] });
  const [step] = sheet.steps;
  for (const bad of ['T[acme]', 'T[input.tenant', 'T[]', 'T[secret.B]', 'T[input.tenant].id']) {
    const refused = { status: 400, body: { errors: [{ field: 'headers' }] } };
    expect(await step.request('PATCH', '', { inputs: bearer(`{{secret.${bad}}}`) })).toMatchObject(refused);
  }
  const { body } = await step.request('PATCH', '', { inputs: bearer('{{secret.T[input.tenent]}}') });
  expect(JSON.stringify(body.warnings)).toContain('Did you mean {{input.tenant}}?');

  await step.configure(bearer('{{secret.T[input.tenant]}}'));
  const [row_id] = await sheet.addRows([{ n: '1', tenant: 'acme' }], 'none');
  expect((await step.post('/preview', { row_id })).headers.Authorization).toBe('Bearer {{secret.T[input.tenant]}}');
});

test('rowgate run takes --secrets-dir, and sends nothing if the folder or the secret is unusable', async () => {
  const { url, calls } = await startDestination();
  const cwd = tempDir();
  const steps = [callStep(url, bearer('{{secret.T[input.n]}}'))];
  writeFileSync(join(cwd, 'workflow.json'), JSON.stringify({ name: 'Secrets', steps }));
  writeFileSync(join(cwd, 'rows.csv'), 'n\nacme\n');
  for (const [folder, text] of Object.entries({ good: '{"acme": "tok-a"}', bad: 'tok-a' })) {
    mkdirSync(join(cwd, folder));
    writeFileSync(join(cwd, folder, 'T'), text);
  }
  const { connection, namespace } = freshStore();
  const env = { REDIS_URL: connection as string, ROWGATE_NAMESPACE: namespace };
  const run = (folder: string) =>
    startCommand(['run', 'workflow.json', 'rows.csv', '--secrets-dir', folder], { cwd, env }).exited;

  expect(await run('missing')).toMatchObject({ code: 2, stderr: expect.stringContaining('must be a folder') });
  expect(await run('bad')).toMatchObject({ code: 2, stderr: expect.stringContaining('must be a JSON object') });
  expect((await run('good')).code).toBe(0);
  expect(calls.map(({ headers }) => headers.authorization)).toEqual(['Bearer tok-a']);
});
