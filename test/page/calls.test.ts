import { startDestination } from '../support/destination';
import {
  button,
  choose,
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

test('a failure under a 200 fails its row, and the destination’s words show as text', async () => {
  const refusal = { ok: false, error: '<b>channel_not_found</b> in body_format' };
  const { url } = await startDestination(({ json }) => (json.n === 'r1' ? {} : { body: refusal }));
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(url)] }, numbered(2));
  await sheet.post('/run-all');
  await expectText(sheetRow(page, 2), /Failed .*<b>channel_not_found<\/b> in body_format/);
  await expectText(region(page, 'Progress'), '1 done 1 failed');
});

test('a row whose outcome is unknown says what to check, and is sent again only knowingly', async () => {
  const { url, calls, replyWith } = await startDestination(() => 'reset');
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(url)] }, numbered(2));
  await sheet.post('/run-all');
  await sheet.finished();
  replyWith(() => {});
  await expectText(sheetRow(page, 2), 'Failed Outcome unknown: the destination gave no reply');
  await button(page, 'Open row 2').click();
  await expectText(page.getByRole('dialog'), /Look in the destination’s own records.*set Safe to repeat/);
  await button(page, 'Retry this row').click();
  await expectText(page.getByRole('dialog', { name: 'Send this row again?' }), 'may act twice');
  expect((await sheet.get('/summary')).rows.has_failures).toBe(2);
  await button(page, 'Send it again').click();
  await expectText(page.getByRole('dialog'), 'Done');
  expect(calls.slice(2).map(({ json }) => json.n)).toEqual(['r2']);
  await button(page, 'Close').click();

  await button(page, 'Retry failures (1)').click();
  await expectText(page.getByRole('dialog'), 'A retry leaves out 1 failed row');
  await button(page, 'Retry it anyway').click();
  await expectText(region(page, 'Progress'), '2 done');
});

test('Safe to repeat follows the method until it is set, and allowed hosts are typed with commas', async () => {
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo('http://127.0.0.1:9/unused')] });
  await openScreen(page, 'HTTP API Call');
  await page.getByText('More options').click();
  const [repeat, hosts] = [field(page, 'Safe to repeat'), field(page, 'Allowed hosts')];
  await expectText(repeat.locator('option:checked'), 'No, as usual for a POST');
  await field(page, 'Method').selectOption('PUT');
  await expectText(repeat.locator('option:checked'), 'Yes, as usual for a PUT');
  await repeat.selectOption('false');
  await hosts.fill('*.example.com, https://example.org');
  await button(page, 'Save').click();
  await expectText(page.getByRole('alert'), /^Entry 2 must be a host/);
  await hosts.fill('*.example.com example.org');
  await save(page);
  expect(await hosts.inputValue()).toBe('*.example.com, example.org');
  const stored = async () => (await sheet.steps[0].get()).inputs;
  expect(await stored()).toMatchObject({ safe_to_repeat: false, allowed_hosts: ['*.example.com', 'example.org'] });

  await repeat.selectOption('Yes, as usual for a PUT');
  await hosts.fill('');
  await save(page);
  expect(Object.keys(await stored())).toEqual(['method', 'endpoint', 'body']);
});

test('Text sends a number as text, and an earlier call’s outputs can be inserted and picked again', async () => {
  const { url, received } = await startDestination(() => ({ body: { id: 7, owner: { name: 'Ada' } } }));
  const spec = { columns: [{ name: 'n', type: 'number' }], steps: [postTo(url), postTo(url)] };
  const { sheet, page } = await openWorkflow(spec, [{ n: 10115 }]);
  await openScreen(page, 'HTTP API Call 2');
  await expectText(field(page, 'Body 1 kind').locator('option:checked'), 'As it is');
  await field(page, 'Body 1 kind').selectOption('Text');
  await save(page);
  expect(await field(page, 'Body 1 kind').inputValue()).toBe('text');
  await sheet.post('/run-all');
  expect((await received(2)).map(({ body }) => body)).toEqual(['{"n":10115}', '{"n":"10115"}']);

  await button(page, 'Add to Body').click();
  await choose(page, 'Insert a reference in Body 2 value', 'HTTP API Call: owner');
  expect(await field(page, 'Body 2 value').inputValue()).toBe('{{http_api_call_1.owner}}');
  await button(page, 'Discard').click();

  await sheet.steps[0].configure({ pick_outputs: [{ name: 'who', value: 'owner.name' }] });
  expect((await sheet.steps[0].get('/outputs')).outputs.map(({ name }) => name)).not.toContain('owner');
  await page.getByRole('navigation').getByRole('link').nth(1).click();
  await page.reload();
  await button(page, 'Keep id').waitFor();
  await expectText(page.getByRole('button', { pressed: true }), 'name "Ada"');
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
    safe_to_repeat: true,
    pick_outputs: [{ name: 'answer', value: 'choices.0.message.content' }],
  });
});

test('"not ready yet" is a reply rule with two fields of its own, and a waiting cell says when it asks next', async () => {
  const { url } = await startDestination(() => ({ status: 202 }));
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(url)] }, numbered(1));
  await openScreen(page, 'HTTP API Call');
  await page.getByText('More options').click();
  await button(page, 'Add a reply rule').click();
  await field(page, 'Condition 1 value 1').fill('202');
  expect(await field(page, 'Ask again every').count()).toBe(0);
  await field(page, 'Then').selectOption('it is not ready yet: ask again later');
  await field(page, 'Ask again every').fill('5 minutes');
  await field(page, 'Keep asking for').fill('2 days');
  await save(page);
  expect((await sheet.steps[0].get()).inputs).toMatchObject({ poll_every: '5min', poll_for: '2d' });

  await sheet.post('/run-all');
  await openScreen(page, 'Sheet');
  await expectText(sheetRow(page, 1), /Waiting for an answer that is not ready yet; asks again .*at \d\d:\d\d/);
});
