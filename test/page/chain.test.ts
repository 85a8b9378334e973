import { until } from '../support/wait';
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
  sharedServe,
} from './browser';

/** Never called: these tests run no rows. */
const CALL = postTo('http://127.0.0.1:9/unused');
const PACED = { columns: ['n'], steps: [limiter({ requests: '100', per: 'minute' }), CALL] };

test.each([
  ['Pace an API', 'rate_limiter', { requests: '100', per: 'minute' }],
  [
    'Daily outreach quota',
    'rate_limiter',
    { requests: '50', per: 'day', send_days: 'mon-fri', send_hours: '09:00-17:00', timezone: 'Asia/Tokyo' },
  ],
  ['Shed noisy events', 'throttle', { limit: '10', window: '1min' }],
])('the template "%s" lacks only its endpoint, and is chosen by keyboard', async (name, action_id, inputs) => {
  const { link, api } = sharedServe();
  const page = await openTab(link, { timezoneId: 'Asia/Tokyo' });
  await button(page, new RegExp(name)).press('Enter');
  await page.keyboard.type('Mine');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'Mine' }).waitFor();

  const [{ workflow_id }] = await api.get('/workflows');
  expect((await api.sheet(workflow_id).get('/actions/graph')).slice(1)).toMatchObject([
    { action_id, inputs, missing_inputs: [] },
    { action_id: 'http_api_call', missing_inputs: ['endpoint'] },
  ]);
});

test('every action in the catalogue can be added, and has a labelled control for each input', async () => {
  const { serve, page } = await openWorkflow({ steps: [] });
  for (const action of await serve.api.get('/actions')) {
    await choose(page, 'Add a step', new RegExp(`^${action.name}`));
    const form = page.getByRole('form', { name: `${action.name} settings` });
    await form.getByText('More options').click();
    // Some of its fields appear only once they are of use.
    if (action.name === 'HTTP API Call') {
      await field(form, 'Send rows in batches').check();
      await button(page, 'Add a reply rule').click();
      await field(form, 'Then').selectOption('it is not ready yet: ask again later');
    }
    for (const { label } of action.inputs) {
      const controls = field(form, label).or(form.getByRole('group', { name: label, exact: true }));
      expect([label, await controls.count()]).toEqual([label, 1]);
    }
    expect(await form.getByRole('group', { name: 'Run only if' }).count()).toBe(action.is_limiter ? 0 : 1);
  }
});

test('a rate is explained while it is typed, and nothing is stored before Save', async () => {
  const { sheet, page } = await openWorkflow(PACED, numbered(1200));
  await openScreen(page, 'Rate Limiter');
  const preview = region(page, 'What this rate means');
  await expectText(preview, /One row every 0\.6 s; 1,200 rows are through at 1[23]:\d\d\./);
  expect(await page.getByRole('form').locator('label:visible').allInnerTexts()).toEqual([
    'Requests',
    'Per',
    'Shared limit',
  ]);

  await field(page, 'Requests').fill('4');
  await expectText(preview, 'One row every 15 s');
  await field(page, 'Requests').fill('2000');
  await expectText(preview.getByRole('status'), /1,?500/);

  await openScreen(page, 'Sheet');
  await page.getByText('Rate Limiter has unsaved changes.').waitFor();
  expect(await button(page, /Run all/).isDisabled()).toBe(true);
  await openScreen(page, 'Rate Limiter');
  expect(await field(page, 'Requests').inputValue()).toBe('2000');
  await button(page, 'Discard').click();
  await expectText(preview, 'One row every 0.6 s');
  expect((await sheet.steps[0].get()).inputs).toEqual({ requests: '100', per: 'minute' });
});

test('errors and warnings stand beside their field, even a folded one', async () => {
  const { sheet, page } = await openWorkflow(PACED);
  const beside = (label: string) => page.locator('.field', { has: field(page, label) }).getByRole('alert');
  await openScreen(page, 'Rate Limiter');
  await field(page, 'Requests').fill('many');
  await page.getByText('More options').click();
  await field(page, 'Time zone').fill('Mars/Olympus');
  await page.getByText('More options').click();
  await button(page, 'Save').click();
  await expectText(beside('Requests'), 'many');
  await expectText(beside('Time zone'), 'Mars/Olympus');

  await field(page, 'Requests').fill('5');
  await field(page, 'Time zone').fill('');
  await field(page, 'Key').fill('{{input.nope}}');
  await save(page);
  await expectText(beside('Key'), 'input.nope');
  expect(await page.getByRole('alert').count()).toBe(1);
  expect((await sheet.steps[0].get()).inputs).toEqual({ requests: '5', per: 'minute', key: '{{input.nope}}' });
});

test('headers, body fields, conditions and step options are set and unset without typing JSON', async () => {
  const { sheet, page } = await openWorkflow(PACED);
  await openScreen(page, 'HTTP API Call');
  await button(page, 'Add to Headers').click();
  await field(page, 'Headers 1 name').fill('Authorization');
  await field(page, 'Headers 1 value').fill('Bearer {{secret.CRM}}');
  await button(page, 'Add to Headers').click();
  await page.getByText('More options').click();
  await button(page, 'Add a condition to Run only if').click();
  await button(page, 'Insert a reference in Condition 1 variable').press('Enter');
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await field(page, 'Condition 1 operator').selectOption('is not empty');
  await button(page, 'Add a condition').click();
  await field(page, 'Condition 2 joins with').selectOption('or');
  await choose(page, 'Insert a reference in Condition 2 variable', '{{input.n}}');
  await field(page, 'Condition 2 operator').selectOption('is between');
  await field(page, 'Condition 2 value 1').fill('1');
  await field(page, 'Condition 2 value 2').fill('9');
  await field(page, 'Go on if this step fails').check();
  await save(page);
  const conditions = [
    { variable: '{{rate_limiter_1.released_at}}', operator: 'is not empty' },
    { variable: '{{input.n}}', operator: 'is between', values: ['1', '9'], combinator: 'OR' },
  ];
  expect(await sheet.steps[1].get()).toMatchObject({
    inputs: { ...CALL.inputs, headers: [{ name: 'Authorization', value: 'Bearer {{secret.CRM}}' }] },
    run_if: { conditions: [{ conditions }] },
    continue_workflow_if_action_fails: true,
  });

  await button(page, 'Remove Condition 2').click();
  await button(page, 'Remove Condition 1').click();
  await button(page, 'Remove Headers 1').click();
  await save(page);
  const node = await sheet.steps[1].get();
  expect([node.run_if?.conditions ?? [], node.inputs.headers ?? []]).toEqual([[], []]);
});

test('a body value that is not text keeps its type, and one that is not JSON is named', async () => {
  const { sheet, page } = await openWorkflow(PACED);
  const nested = { name: 'tags', value: { list: [1, '{{input.n}}'] } };
  await sheet.steps[1].configure({ body: [nested] });
  await page.reload();
  await openScreen(page, 'HTTP API Call');
  await button(page, 'Add to Body').click();
  await field(page, 'Body 2 name').fill('urgent');
  await field(page, 'Body 2 kind').selectOption('JSON');
  await field(page, 'Body 2 value').fill('yes');
  await button(page, 'Save').click();
  await expectText(page.getByRole('alert'), 'The value of "urgent" is not JSON: yes');

  await field(page, 'Body 2 value').fill('true');
  await save(page);
  expect((await sheet.steps[1].get()).inputs.body).toEqual([nested, { name: 'urgent', value: true }]);
});

test('steps move and go, with a hint for as long as one stands between the limiter and its call', async () => {
  const { sheet, page } = await openWorkflow(PACED);
  const hint = page.getByRole('navigation').getByRole('status');
  const order = async () =>
    (await sheet.get('/actions/graph'))
      .slice(1)
      .map((node: any) => node.action_id)
      .join(' ');
  await choose(page, 'Add a step', /^Delay/);
  await page.getByRole('heading', { name: 'Delay' }).waitFor();
  expect(await hint.count()).toBe(0);

  await button(page, 'Move up').click();
  await expectText(hint, /Move Delay.* above Rate Limiter/);
  await button(page, 'Move up').click();
  await hint.waitFor({ state: 'detached' });
  expect(await order()).toBe('delay_step rate_limiter http_api_call');
  await button(page, 'Move down').click();
  await hint.waitFor();

  await button(page, 'Remove step').click();
  await button(page.getByRole('dialog'), 'Remove step').click();
  await until(async () => (await order()) === 'rate_limiter http_api_call', 'the step to go');
  await hint.waitFor({ state: 'detached' });
});

test('in a narrow window no screen is wider than the window, and the first step’s status is in view', async () => {
  const viewport = { width: 360, height: 700 };
  const { page } = await openWorkflow(PACED, [{ n: 'x'.repeat(500) }], { viewport });
  for (const [screen, landmark] of [
    ['Rate Limiter', /One row every/],
    ['HTTP API Call', /xxx/],
    ['Sheet', /xxx/],
  ] as const) {
    await openScreen(page, screen);
    await page.getByText(landmark).waitFor();
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(viewport.width);
  }
  const status = await page.getByRole('cell', { name: 'Not run' }).first().locator('.pill').boundingBox();
  expect(status!.x + status!.width).toBeLessThan(viewport.width);
});
