import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { button, expectText, limiter, openTab, openWorkflow, postTo, sharedServe } from './browser';

const URL = 'https://api.example.com/contacts';
const rules = (max: number) => ({ rules: [{ max, per: 'second' }] });

async function upload(page: Page, text: string): Promise<void> {
  const file = { name: 'leads.json', mimeType: 'application/json', buffer: Buffer.from(text) };
  await page.getByLabel('A workflow that was downloaded').setInputFiles(file);
}

test('a workflow is downloaded without its typed token, and uploaded again', async () => {
  const call = postTo(URL);
  const headers = [{ name: 'Authorization', value: 'Bearer hunter2' }];
  const steps = [limiter({ requests: '5' }), { ...call, inputs: { ...call.inputs, headers } }];
  const { page, serve, sheet } = await openWorkflow({ name: 'New leads', columns: ['n'], steps });

  await button(page, 'Download the workflow').click();
  await expectText(page.getByRole('dialog'), 'Set ROWGATE_SECRET_NEW_LEADS_AUTHORIZATION');
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  const text = readFileSync(await download.path(), 'utf8');
  expect(download.suggestedFilename()).toBe('new_leads.json');
  expect(text).not.toContain('hunter2');

  await serve.api.delete(`/workflows/${sheet.id}`);
  await page.goto(`${serve.url}/#/`);
  await button(page, 'Upload a workflow file').click();
  await upload(page, text);
  await expectText(page.getByRole('navigation', { name: 'Chain' }), /New leads.*1 column.*5 per.*HTTP API Call/);
  const [{ workflow_id }] = await serve.api.get('/workflows');
  expect(await serve.api.get(`/workflows/${workflow_id}/file`)).toEqual(JSON.parse(text));
});

test('an upload lists every fault, tells of a shared limit that differs, and keeps a long number', async () => {
  const { api, link } = sharedServe();
  await api.put('/shared-limits/crm', rules(5));
  const page = await openTab(link);
  const dialog = page.getByRole('dialog');
  await button(page, 'Upload a workflow file').click();

  await upload(page, 'email\nada@example.com\n');
  await expectText(dialog, 'leads.json is not JSON');
  await upload(page, JSON.stringify({ name: 'Leads', steps: [limiter({ requests: 'many' }), postTo('nowhere')] }));
  await expectText(dialog, /Nothing was created.*Step 1 .*requests.*Step 2 .*endpoint/);
  expect(await api.get('/workflows')).toEqual([]);

  const call = { action_id: 'http_api_call', inputs: { method: 'POST', endpoint: URL, body_json: { list: 0 } } };
  const file = {
    name: '<b>Leads</b>',
    steps: [limiter({ shared_limit: 'crm' }), call],
    shared_limits: { crm: rules(90) },
  };
  await upload(page, JSON.stringify(file).replace('"list":0', '"list":12345678901234567891'));
  await expectText(dialog, /<b>Leads<\/b> was created.*crm exists already and was not changed/);
  await button(page, 'Open the workflow').click();
  await expectText(page.getByRole('navigation', { name: 'Chain' }), 'shares crm');
  const [{ workflow_id }] = await api.get('/workflows');
  expect(JSON.stringify(await api.get(`/workflows/${workflow_id}/file`))).toContain('12345678901234567891');
});
