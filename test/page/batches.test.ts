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
  sharedServe,
} from './browser';

const SAMPLE = {
  results: [
    { id: 'c3', trace: 'cy' },
    { id: 'c1', trace: 'ann' },
  ],
  errors: [{ message: '<b>bad</b> address', context: { trace: ['bo'] } }],
};

test('batches are set up by clicking in a sample reply, and the sheet counts rows and calls apart', async () => {
  const { url, calls } = await startDestination(({ json }) => {
    const names: string[] = json.inputs.map(({ n }) => n);
    const results = names.filter((n) => n !== 'r2').map((n) => ({ id: `id-${n}`, trace: n }));
    const errors = names.includes('r2') ? [{ message: 'bad address', context: { trace: ['r2'] } }] : [];
    return { body: { results, errors } };
  });
  const steps = [limiter({ requests: '10', per: 'second' }), postTo(url)];
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps }, numbered(12));
  const fates = page.getByRole('list', { name: 'What would become of each row' });
  const batches = page.getByRole('group', { name: 'Batches', exact: true });
  await openScreen(page, 'HTTP API Call');
  expect(await field(page, 'Batch size').count()).toBe(0);
  await field(page, 'Send rows in batches').check();
  expect(await field(page, "A row's name in the reply").inputValue()).toBe('');
  expect(await field(page, 'List of results').inputValue()).toBe('');
  await field(page, 'Batch size').fill('');
  await field(page, 'Batch size').fill('5');
  expect(JSON.parse(await field(page, 'Batch item').inputValue())).toEqual({ n: '{{input.n}}' });
  await expectText(batches, 'Move a row’s fields from the body');
  await field(page, 'Body 1 name').fill('inputs');
  await field(page, 'Body 1 value').fill('{{batch.items}}');

  await field(page, 'Paste a sample reply to a batch').fill(JSON.stringify(SAMPLE));
  await expectText(fates, /^0 Outcome unknown/);
  await button(page, 'Choose results').click();
  await field(page, 'A click chooses').selectOption('A row’s name in a result');
  await button(page, 'Choose results.1.trace').click();
  await expectText(batches, 'Rows are named by their place');
  await field(page, "A row's name in the reply").fill('{{input.n}}');
  await field(page, 'A click chooses').selectOption('The list of failures');
  await button(page, 'Choose errors').click();
  await button(page, 'Choose errors.0.context.trace.0').click();
  await expectText(fates, /^cy Done .*"c3".* ann Done .*"c1".* bo Failed .*<b>bad<\/b> address$/);
  await field(page, 'Its rows').fill('ann, dee');
  await expectText(fates, /^ann Done .* dee Outcome unknown/);
  await field(page, 'Its status').fill('429');
  await expectText(fates, 'ann Sent again dee Sent again');
  await save(page);
  expect((await sheet.steps[1].get()).inputs).toMatchObject({
    ...{ batch_size: '5', batch_results: 'results', batch_result_id: 'trace' },
    ...{ batch_errors: 'errors', batch_error_id: 'context.trace' },
  });
  expect(calls).toEqual([]);

  await openScreen(page, 'Rate Limiter');
  await expectText(region(page, 'What this rate means'), 'One call of up to 5 rows every 0.1 s');
  await openScreen(page, 'Sheet');
  const panel = region(page, 'Rate Limiter');
  await button(panel, 'Pause').click();
  await button(page, /^Run all/).click();
  await expectText(panel, 'Waiting 12');
  await button(panel, 'Resume').click();
  await expectText(panel, 'Rows released 12 Batch calls 3');
  await expectText(panel, 'Calls per second');
  expect(calls.map(({ json }) => json.inputs.length)).toEqual([5, 5, 2]);
});

test('the CRM template needs only an endpoint, and its batches can be turned off', async () => {
  const { link, api } = sharedServe();
  const page = await openTab(link);
  await button(page, /^Import into a CRM/).click();
  await button(page, 'Create workflow').click();
  await openScreen(page, 'HTTP API Call');
  await field(page, 'Endpoint').fill('http://crm.test/contacts/batch');
  await save(page);
  const [{ workflow_id }] = await api.get('/workflows');
  const saved = () => api.sheet(workflow_id).get('/actions/http_api_call_1');
  expect(await saved()).toMatchObject({ missing_inputs: [], inputs: { batch_size: '100' } });

  await field(page, 'Send rows in batches').uncheck();
  await field(page, 'Body 1 value').fill('one');
  await save(page);
  expect(Object.keys((await saved()).inputs).filter((name) => name.startsWith('batch_'))).toEqual([]);
});
