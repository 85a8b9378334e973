/** What the page shows stays true when things change behind it. */
import { startDestination } from '../support/destination';
import {
  button,
  expectText,
  field,
  sheetRow,
  limiter,
  MIDDAY_ZONE,
  numbered,
  openScreen,
  openTab,
  openWorkflow,
  postTo,
  region,
  sharedServe,
  startOwnServe,
} from './browser';

test('the chart reads no rows, names its zone, and does not set old releases against a new rate', async () => {
  const destination = await startDestination();
  const steps = [limiter({ requests: '25', per: 'second' }), postTo(destination.url)];
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps }, numbered(3));
  const caption = page.locator('figcaption');
  const pageSizes = new Set<number>();
  page.on(
    'request',
    (request) => request.url().endsWith('/rows/list') && pageSizes.add(request.postDataJSON().page_size),
  );
  await button(page, 'Run all (3)').click();
  await expectText(region(page, 'Progress'), /^3 done$/);
  await expectText(caption, `Releases per second (${MIDDAY_ZONE}) released limit 25`);
  await sheet.steps[0].configure({ requests: '2' });
  await expectText(caption, /released$/);
  await sheet.addRows(numbered(1), 'all');
  await expectText(caption, /limit 2$/);
  // Only the sheet's own page of rows is read.
  expect([...pageSizes]).toEqual([50]);
});

test('a refusal goes with its cause, and a deleted workflow is no longer shown', async () => {
  const destination = await startDestination();
  const steps = [limiter({ requests: '1', per: 'hour' }), postTo(destination.url)];
  const { serve, sheet, page } = await openWorkflow({ columns: ['n'], steps }, numbered(3));
  await button(page, 'Run all (3)').click();
  await expectText(region(page, 'Rows'), 'Waiting #2');
  await openScreen(page, 'Rate Limiter');
  await button(page, 'Move down').click();
  await expectText(page.getByRole('alert'), 'Rows are waiting');
  await sheet.post('/stop');
  await page.getByRole('alert').waitFor({ state: 'detached' });

  const [{ workflow_id }] = await serve.api.get('/workflows');
  await serve.api.delete(`/workflows/${workflow_id}`);
  await expectText(page.getByRole('main'), /^This workflow does not exist/);
});

test('a creation that fails leaves no workflow', async () => {
  const { link, api } = sharedServe();
  const page = await openTab(link);
  await page.route('**/workflows', (route) => (route.request().method() === 'POST' ? route.abort() : route.continue()));
  await button(page, /Pace an API/).click();
  await button(page, 'Create workflow').click();
  await page.getByRole('alert').waitFor();
  expect(await api.get('/workflows')).toEqual([]);
});

test('a search within a status follows rows that leave that status', async () => {
  const steps = [limiter({ requests: '25', per: 'second' })];
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps }, numbered(12));
  await field(page, 'Show').selectOption('Not run');
  await field(page, 'Search the rows').fill('r1');
  await page.getByText('4 found').waitFor();
  await sheet.post('/run', { first_10: true });
  await page.getByText('2 found').waitFor();
  await expectText(sheetRow(page, 11), 'r11');
});

test('a forecast takes one request, and follows an edit of its shared limit', async () => {
  const { serve, sheet, page } = await openWorkflow({ steps: [limiter({})] });
  await serve.api.put('/shared-limits/crm', { rules: [{ max: 10, per: 'minute' }] });
  await sheet.steps[0].configure({ shared_limit: 'crm' });
  await expectText(page.getByRole('navigation'), 'shares crm');
  let forecasts = 0;
  page.on('request', (request) => request.url().endsWith('/forecast') && forecasts++);
  await openScreen(page, 'Rate Limiter');
  const preview = region(page, 'What this rate means');
  await expectText(preview, /One row every 6(\.\d+)? s/);
  expect(forecasts).toBe(1);

  await button(page, 'Edit crm').click();
  await field(page, 'How many').fill('20');
  await button(page, 'Save changes').click();
  await expectText(preview, /One row every 3(\.\d+)? s/);
});

test('the list of workflows says when the server has gone away', async () => {
  const serve = await startOwnServe();
  const page = await openTab(serve.link);
  await button(page, /Pace an API/).waitFor();
  await serve.stop();
  await expectText(page.getByRole('alert'), 'out of date');
});
