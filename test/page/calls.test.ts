import { startDestination } from '../support/destination';
import {
  button,
  expectText,
  field,
  limiter,
  numbered,
  openScreen,
  openTab,
  openWorkflow,
  postTo,
  region,
  save,
  sheetRow,
  sharedServe,
} from './browser';

const FAST = { requests: '25', per: 'second' };

test('body values get a type, and long numbers keep their digits', async () => {
  const { url, received } = await startDestination();
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(url)] }, [{ n: '12.50' }]);
  await openScreen(page, 'HTTP API Call');
  await field(page, 'Body 1 kind').selectOption('Number');
  const values = [
    ['id', '12345678901234567891', 'Number'],
    ['urgent', 'Yes', 'Yes or no'],
    ['ids', '[12345678901234567891]', 'JSON'],
  ];
  for (const [index, [name, value, type]] of values.entries()) {
    await button(page, 'Add to Body').click();
    await field(page, `Body ${index + 2} name`).fill(name);
    await field(page, `Body ${index + 2} value`).fill(value);
    await field(page, `Body ${index + 2} kind`).selectOption(type);
  }
  await save(page);
  const shown = (label: string) => field(page, label).inputValue();
  expect(await Promise.all(['Body 1 value', 'Body 1 kind', 'Body 2 value', 'Body 2 kind'].map(shown))).toEqual([
    '{{input.n}}',
    'number',
    '12345678901234567891',
    'number',
  ]);

  await sheet.post('/run-all');
  const [{ body }] = await received(1);
  expect(body).toBe('{"n":12.50,"id":12345678901234567891,"urgent":true,"ids":[12345678901234567891]}');
});

test('a time-out and reply rules are set in plain words, and outputs by clicking in a reply', async () => {
  const { url, replyWith } = await startDestination(() => ({
    body: { id: 7, choices: [{ message: { content: 'Hi' } }] },
  }));
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(url)] }, numbered(1));
  await sheet.post('/run-all');
  await openScreen(page, 'HTTP API Call');
  await page.getByText('More options').click();
  await field(page, 'Time-out in seconds').fill('120');
  await button(page, 'Add a reply rule').click();
  await field(page, 'Condition 1 value 1').fill('404');
  await button(page, 'Add a reply rule').click();
  const second = page.getByRole('group', { name: 'Rule 2' });
  await field(second, 'Condition 1 variable').selectOption('the field');
  await field(second, 'Condition 1 variable name').fill('state');
  await field(second, 'Condition 1 value 1').fill('lost');
  await field(second, 'Then').selectOption('fail the row at once');
  for (const path of ['id', 'choices.0.message.content', 'id']) await button(page, `Keep ${path}`).click();
  await field(page, 'Output 1 name').fill('answer');
  await field(page, 'Paste a sample reply').fill('{"usage": {"total.tokens": 5}}');
  await button(page, 'Keep usage.total.tokens').click();
  await save(page);
  expect((await sheet.steps[0].get()).inputs.timeout).toBe('120');

  const found = { choices: [{ message: { content: 'Gone' } }], usage: { 'total.tokens': 3 } };
  replyWith(({ json }) => (json.n === 'a' ? { status: 404, body: found } : { body: { state: 'lost' } }));
  await sheet.addRows([{ n: 'a' }, { n: 'b' }]);
  const [, a, b] = (await sheet.finished()).map((row) => row.cells.http_api_call_1);
  expect([a.outputs, b.status]).toEqual([{ answer: 'Gone', 'total.tokens': 3 }, 'failed']);
});

test('a warning shows in the sheet, as text, and offers the rule that fails such rows', async () => {
  const refusal = { ok: false, error: '<b>channel_not_found</b>' };
  const { url } = await startDestination(({ json }) => (json.n === 'r1' ? {} : { body: refusal }));
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(url)] }, numbered(2));
  await sheet.post('/run-all');
  await expectText(sheetRow(page, 2), 'Warning <b>channel_not_found</b>');
  await page.getByText('1 row is done with a warning at HTTP API Call.').waitFor();

  await button(page, 'Open row 2').click();
  await button(page.getByRole('dialog'), 'Fail such rows from now on').click();
  await expectText(page.getByRole('dialog'), 'A reply rule fails such rows from now on.');
  await sheet.post('/run-all', { rerun: true });
  expect((await sheet.finished()).map((row) => row.row_status)).toEqual(['complete', 'has_failures']);
});

test("the limiter gives the destination's words for a hold and for a paused key, which can be resumed", async () => {
  const noCredit = { status: 429, body: { error: { code: 'insufficient_quota' } } };
  const busy = { status: 429, headers: { 'retry-after': '600' }, body: 'Too busy today' };
  const { url, replyWith } = await startDestination(({ json }) => (json.n === 'r1' ? noCredit : busy));
  const steps = [limiter({ ...FAST, key: '.n' }), postTo(url)];
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps }, numbered(2));
  await sheet.post('/run-all');
  await expectText(page.getByRole('alert'), /paused the rows of 1 key\..*HTTP 429.*insufficient_quota/);
  await expectText(page.getByRole('status'), /is holding rows back.*HTTP 429: Too busy today/);
  await expectText(region(page, 'Rate Limiter'), 'Paused keys 1');

  replyWith(() => {});
  await button(page.getByRole('alert'), 'Resume').click();
  await expectText(sheetRow(page, 1), 'ok: true');
});

test('the LLM template needs an endpoint and a model, and keeps the answer alone', async () => {
  const serve = sharedServe();
  const page = await openTab(serve.link);
  await button(page, /^Ask an LLM/).click();
  await button(page, 'Create workflow').click();
  await openScreen(page, 'HTTP API Call');
  await field(page, 'Endpoint').fill('http://llm.test/v1/chat/completions');
  const body = field(page, 'Whole body as JSON');
  const text = await body.inputValue();
  await body.fill(text.slice(0, -1));
  await button(page, 'Save').click();
  await expectText(page.getByRole('alert'), 'Whole body as JSON must be a JSON object or list');
  await body.fill(text.replace('your-model', 'small'));
  await save(page);

  const [{ workflow_id }] = await serve.api.get('/workflows');
  expect((await serve.api.sheet(workflow_id).get('/actions/http_api_call_1')).inputs).toMatchObject({
    body_json: { model: 'small', messages: [{ role: 'user', content: '{{input.prompt}}' }] },
    timeout: '300',
    pick_outputs: [{ name: 'answer', value: 'choices.0.message.content' }],
  });
});
