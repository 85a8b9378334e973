/** Slips in building a chain, caught before they send. */
import { startDestination } from '../support/destination';
import {
  button,
  choose,
  chooseFile,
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
} from './browser';

const CALL = postTo('http://127.0.0.1:9/unused');
const PACED = { columns: ['n', 'spare'], steps: [limiter({ requests: '100', per: 'minute' }), CALL] };

test('a new limiter or filter goes above the call; moved below, it has a problem, and a run asks first', async () => {
  const destination = await startDestination();
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(destination.url)] }, numbered(2));
  for (const name of ['Rate Limiter', 'Filter']) {
    await choose(page, 'Add a step', new RegExp(`^${name}`));
    await page.getByRole('heading', { name }).waitFor();
  }
  const order = (await sheet.get('/actions/graph')).slice(1).map((node) => node.action_id);
  expect(order).toEqual(['filter', 'rate_limiter', 'http_api_call']);
  await button(page, 'Remove step').click();
  await button(page.getByRole('dialog'), 'Remove step').click();

  await openScreen(page, 'Rate Limiter');
  await field(page, 'Requests').fill('1200');
  await save(page);
  await button(page, 'Move down').click();
  await expectText(page.getByRole('main'), 'No call comes after this step');
  await expectText(page.getByRole('navigation'), 'Rate Limiter 1 problem');

  await openScreen(page, 'Sheet');
  await button(page, 'Run all (2)').click();
  await expectText(page.getByRole('dialog'), /has 1 problem\?.*Rate Limiter: No call comes after/);
  expect((await sheet.get('/summary')).rows.pending).toBe(2);
  await button(page, 'Run anyway').click();
  await destination.received(2);
});

test('removing a column names the steps that use it, in any spelling', async () => {
  const steps = [limiter({ requests: '1', key: '.N' }), CALL];
  const { page } = await openWorkflow({ ...PACED, steps });
  await choose(page, 'More', 'Columns');
  await button(page, 'Remove spare').click();
  await expectText(page.getByRole('dialog', { name: /Remove the column/ }), 'No step uses it');
  await button(page, 'Cancel').click();
  await button(page, 'Remove n').click();
  await expectText(page.getByRole('dialog', { name: /Remove the column/ }), /take no row.*Rate Limiter HTTP API Call/);
});

test('a retry counts the rows that may have arrived and can leave them out; a preview has the key that is sent', async () => {
  const destination = await startDestination((call) =>
    JSON.stringify(call).includes('r1\\"') ? 'reset' : { status: 422 },
  );
  const { page } = await openWorkflow({ columns: ['n'], steps: [postTo(destination.url)] }, numbered(2));
  await button(page, 'Run all (2)').click();
  await button(page, 'Retry failures (2)').waitFor();
  await button(page, 'Open row 2').click();
  const [, key] = /Idempotency-Key: (\S+)/.exec(await page.locator('pre').innerText())!;
  await button(page, 'Close').click();

  destination.replyWith(() => {});
  await button(page, 'Retry failures (2)').click();
  await expectText(page.getByRole('dialog'), '1 of them may have arrived');
  await button(page, 'Retry the other 1').click();
  await expectText(region(page, 'Progress'), '1 done 1 failed');
  expect(destination.calls.slice(2).map(({ headers }) => headers['idempotency-key'])).toEqual([key]);
});

test('errors and warnings are plain sentences under their field, and go when it is mended', async () => {
  const { sheet, page } = await openWorkflow(PACED);
  const alerts = page.getByRole('alert');
  await openScreen(page, 'Rate Limiter');
  await page.getByText('More options').click();
  const preview = region(page, 'What this rate means');
  for (const label of ['Daily limit', 'Time zone']) await field(page, label).fill('x');
  await expectText(preview.getByRole('status'), /^Daily limit must be a whole number from 1 to \d+; got "x"\.$/);
  await button(page, 'Discard').click();
  await field(page, 'Sending hours').fill('9:00-05:00');
  await button(page, 'Save').click();
  await expectText(alerts, /^Time zone must be .* when Sending days, Sending hours or Dates to skip is set\.$/);
  await field(page, 'Time zone').fill('Asia/Tokyo');
  await alerts.waitFor({ state: 'detached' });
  await save(page);
  await expectText(alerts, 'Sending hours 09:00-05:00 runs past midnight');
  await button(page, 'Use 09:00-17:00').click();
  await save(page);
  expect((await sheet.steps[0].get()).inputs.send_hours).toBe('09:00-17:00');
  await expectText(preview, 'Times and days are in Asia/Tokyo.');

  await openScreen(page, 'HTTP API Call');
  await button(page, 'Add to Headers').click();
  await button(page, 'Add to Headers').click();
  await field(page, 'Headers 2 name').fill('X Api Key');
  await page.getByText('More options').click();
  await button(page, 'Add a condition to Run only if').click();
  await button(page, 'Save').click();
  await expectText(alerts, /^The name of line 1 must be letters, digits and hyphens/);
  expect(await field(page, 'Headers 1 name').inputValue()).toBe('X Api Key');
  await field(page, 'Headers 1 name').fill('X-Api-Key');
  await expectText(alerts, /^The variable of condition 1 in group 1 must not be empty\.$/);
  await button(page, 'Remove Condition 1').click();
  await button(page, 'Add to Body').click();
  await field(page, 'Body 2 name').fill('n');
  await button(page, 'Save').click();
  await expectText(alerts, /^Body has "n" more than once, but a JSON object has room for one\./);
  await button(page, 'Remove Body 2').click();
  await button(page, 'Add a reply rule').click();
  await field(page, 'Condition 1 value 1').fill('4xx');
  await button(page, 'Save').click();
  await expectText(alerts, /^Reply rules: the values for the status must be .*"is between"/);
});

test('leaving a workflow with unsaved edits asks first, by a link, by Back or by signing out', async () => {
  const { page } = await openWorkflow(PACED);
  await openScreen(page, 'Rate Limiter');
  await field(page, 'Requests').fill('7');
  await openScreen(page, 'Sheet');
  const allWorkflows = page.getByRole('link', { name: 'All workflows' });
  for (const leave of [
    () => page.evaluate('history.go(-3)'),
    () => button(page, 'Sign out').click(),
    () => allWorkflows.click(),
  ]) {
    await leave();
    await expectText(page.getByRole('dialog'), 'unsaved changes to Rate Limiter would be lost');
    await button(page, 'Cancel').click();
  }
  await openScreen(page, 'Rate Limiter');
  expect(await field(page, 'Requests').inputValue()).toBe('7');
  await allWorkflows.click();
  await button(page, 'Leave').click();
  await page.getByRole('heading', { name: 'Workflows' }).waitFor();
});

test('a step keeps its title when it moves, and steps and workflows can be renamed', async () => {
  const { serve, page } = await openWorkflow({ columns: ['n'], steps: [CALL, CALL] });
  const titles = page.getByRole('navigation').locator('strong');
  await openScreen(page, 'HTTP API Call 2');
  await button(page, 'Move up').click();
  await expectText(titles, /^Sheet HTTP API Call 2 HTTP API Call$/);
  await button(page, 'Rename step').click();
  await field(page, 'Name').fill('Look up');
  await button(page, 'Rename').click();
  await expectText(titles, /^Sheet Look up HTTP API Call$/);

  await button(page, 'Workflow settings').click();
  await field(page, 'Name').fill('Leads');
  await field(page, 'Days to keep finished rows').fill('30');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'Leads' }).waitFor();
  const [{ workflow_id }] = await serve.api.get('/workflows');
  expect(await serve.api.get(`/workflows/${workflow_id}`)).toMatchObject({ keep_finished_days: 30 });
});

test('of two tabs that edit one step, the later is told, and chooses whose change stands', async () => {
  const { serve, sheet, page } = await openWorkflow(PACED);
  await openScreen(page, 'HTTP API Call');
  const other = await openTab(serve.link);
  await other.getByRole('link', { name: 'Test' }).click();
  await openScreen(other, 'HTTP API Call');
  await field(page, 'Body 1 name').fill('mine');
  // A tab in the background does not refresh, so it is the server that has to notice.
  await page.evaluate("Object.defineProperty(document, 'hidden', { value: true })");
  await field(other, 'Body 1 name').fill('theirs');
  await field(other, 'Method').selectOption('PUT');
  await save(other);

  await button(page, 'Save').click();
  await expectText(page.getByRole('alert'), 'This step was changed elsewhere while you were editing: Method, Body.');
  const stored = async () => (await sheet.steps[1].get()).inputs;
  expect(await stored()).toMatchObject({ body: [{ name: 'theirs' }] });
  await button(page, 'Save mine anyway').click();
  await page.getByText('Saved', { exact: true }).waitFor();
  expect(await stored()).toMatchObject({ method: 'PUT', body: [{ name: 'mine' }] });
});

test('a shared limit that was changed while its dialog was open is not overwritten unasked', async () => {
  const { serve, page } = await openWorkflow(PACED);
  const rules = [{ max: 5, per: 'second' }];
  await serve.api.put('/shared-limits/crm', { rules });
  await page.getByRole('link', { name: 'Shared limits' }).click();
  await button(page, /^Edit/).click();
  await serve.api.put('/shared-limits/crm', { rules, max_in_flight: 3 });
  await button(page, 'Save changes').click();
  await expectText(page.getByRole('alert'), 'changed elsewhere while you were editing: Most in flight.');
  expect((await serve.api.get('/shared-limits/crm')).settings).toEqual({ rules, max_in_flight: 3 });
  await button(page, 'Save mine anyway').click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await serve.api.get('/shared-limits/crm')).settings).toEqual({ rules });
});

test('a new filter can be saved as it is, and Save keeps the focus', async () => {
  const { sheet, page } = await openWorkflow(PACED);
  await choose(page, 'Add a step', /^Filter/);
  await page.getByRole('heading', { name: 'Filter' }).waitFor();
  await save(page);
  expect(await sheet.get('/actions/filter_1')).toMatchObject({ inputs: { path_conditions: [] }, missing_inputs: [] });
  await expectText(page.locator(':focus:enabled, :focus[aria-disabled]:not([disabled])'), /^Save$/);
});

test('messages name steps by their titles, and fields by their labels', async () => {
  const isFirst = [{ conditions: [{ variable: '.n', operator: 'is', values: ['r1'] }] }];
  const steps = [{ action_id: 'delay_step', inputs: { time: '0' }, run_if: { conditions: isFirst } }, ...PACED.steps];
  const { sheet, page } = await openWorkflow({ ...PACED, steps }, numbered(2));
  await sheet.steps[1].post('/pause');
  await sheet.post('/run-all');
  await expectText(sheetRow(page, 2), 'The row does not meet “Run only if”.');
  await button(page, 'Import').click();
  await chooseFile(page, 'old.csv', Buffer.from('n\nZoë\n', 'latin1'));
  await expectText(page.getByRole('alert'), /utf-16le, under Encoding\.$/);
  await button(page, 'Close').click();

  await openScreen(page, 'Rate Limiter');
  await button(page, 'Move down').click();
  await expectText(page.getByRole('alert'), /^Rows are waiting at "?Rate Limiter"?, so it cannot be moved/);
  await field(page, 'Rows').fill('1.5');
  await expectText(region(page, 'What this rate means').getByRole('status'), /^Rows must be a whole number/);
  await button(page, 'Workflow settings').click();
  await field(page, 'Days to keep finished rows').fill('99999');
  await page.getByRole('dialog').locator('input:out-of-range').waitFor();
});

test('the preview has the Authorization that a login in the endpoint becomes', async () => {
  const { page } = await openWorkflow({ columns: ['n'], steps: [postTo('http://ada:pw@127.0.0.1:9/')] }, numbered(1));
  await openScreen(page, 'HTTP API Call');
  await expectText(region(page, 'Request preview'), `Authorization: Basic ${btoa('ada:pw')}`);
  await field(page, 'Endpoint').fill('http://ada:{{secret.PW}}@127.0.0.1:9/');
  await save(page);
  await expectText(region(page, 'Request preview'), 'Authorization: Basic <ada:{{secret.PW}} in Base64>');
});

test('a step with a reference to nothing is not set up, and no run starts until it is mended', async () => {
  const { page } = await openWorkflow({ columns: ['n', 'Email'], steps: [CALL] }, numbered(1));
  await openScreen(page, 'HTTP API Call');
  await field(page, 'Body 1 value').fill('{{Email}}');
  await save(page);
  await expectText(page.getByRole('main'), /did you mean "?\{\{input\.email\}\}.*no run can start/i);
  await expectText(region(page, 'Request preview'), 'sends nothing until it is mended');
  await expectText(page.getByRole('navigation'), 'Not set up');
  await openScreen(page, 'Sheet');
  await expectText(page.getByRole('main'), 'HTTP API Call is not set up');
  expect(await button(page, 'Run all (1)').isDisabled()).toBe(true);
});
