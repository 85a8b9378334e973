import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { DateTime } from 'luxon';
import { until } from '../support/wait';
import {
  button,
  expectText,
  field,
  limiter,
  openScreen,
  openTab,
  openWorkflow,
  region,
  save,
  sharedServe,
  sheetRow,
} from './browser';

test('the outreach template shows the zone, the dates and the longest wait, and the form edits them', async () => {
  const { link, api } = sharedServe();
  const page = await openTab(link);
  await button(page, /Daily outreach quota/).click();
  await button(page, 'Create workflow').click();
  await openScreen(page, 'Rate Limiter');
  expect(await field(page, "Each row's time zone").inputValue()).toBe('{{input.timezone}}');
  expect(await field(page, 'Dates to skip').inputValue()).toMatch(/^\d{4}-01-01$/);

  await field(page, 'Dates to skip').fill('2040-02-30');
  await button(page, 'Save').click();
  await expectText(page.getByRole('alert'), /Dates to skip must be dates that exist.*2040-02-30/);
  await field(page, 'Dates to skip').fill('2040-01-01, 2040-12-24..2040-12-26');
  await field(page, 'Longest wait').fill('3 days');
  await field(page, "Each row's time zone").fill('.timezone');
  await save(page);
  await expectText(
    region(page, 'What this rate means'),
    /\d+ of 1,000 rows would reach the longest wait, and never go/,
  );

  const [{ workflow_id }] = await api.get('/workflows');
  expect((await api.sheet(workflow_id).step('rate_limiter_1').get()).inputs).toMatchObject({
    row_timezone: '.timezone',
    skip_dates: '2040-01-01,2040-12-24..2040-12-26',
    max_wait: '3d',
  });
});

test('the copied line adds a row, which waits for its own hours, and the address can be replaced and ended', async () => {
  const opening = DateTime.now().setZone('Asia/Tokyo').plus({ hours: 3 });
  const [from, to] = [opening, opening.plus({ hours: 1 })].map((time) => time.toFormat('HH:00'));
  const inputs = { requests: '10', send_hours: `${from}-${to}`, timezone: 'UTC', row_timezone: '.zone' };
  const { page } = await openWorkflow({ columns: ['zone'], steps: [limiter(inputs)] });
  const dialog = page.getByRole('dialog', { name: 'Incoming rows' });
  const post = async (url: string) => (await fetch(url, { method: 'POST', body: '{"zone": "Asia/Tokyo"}' })).status;

  await button(page, 'Incoming rows').click();
  await field(dialog, 'Name of a new column').fill('Zone');
  await button(dialog, 'Add column').click();
  await expectText(dialog, 'has the column zone already');
  await field(dialog, 'Name of a new column').fill("Lead's $name");
  await button(dialog, 'Add column').click();
  await expectText(dialog, "zone, Lead's $name.");
  await button(dialog, 'Make an address').click();
  const first = await field(dialog, 'address').inputValue();
  const line = (await field(dialog, 'curl command').inputValue()).replace('""', '"Asia/Tokyo"');
  const { stdout } = await promisify(execFile)('sh', ['-c', line], { env: { ...process.env, no_proxy: '127.0.0.1' } });
  expect(JSON.parse(stdout).data).toEqual({ rows_received: 1, ignored: [] });

  await button(dialog, 'Replace…').click();
  await button(page, 'Replace address').click();
  await until(async () => (await field(dialog, 'address').inputValue()) !== first, 'the new address');
  const second = await field(dialog, 'address').inputValue();
  expect([await post(first), await post(second)]).toEqual([404, 200]);
  await button(dialog, 'End…').click();
  await button(page, 'End address').click();
  await button(dialog, 'Make an address').waitFor();
  expect(await post(second)).toBe(404);

  await button(dialog, 'Close').click();
  await expectText(sheetRow(page, 1), `Waiting #1 until ${from} in Asia/Tokyo`);
});
