import { startDestination } from '../support/destination';
import {
  numbered,
  postTo,
  button,
  expectText,
  field,
  limiter,
  MIDDAY_ZONE,
  openScreen,
  openTab,
  openWorkflow,
  region,
  save,
  sharedServe,
  sheetRow,
} from './browser';

/** Opens the form of a limit called crm that has these settings. */
async function editLimit(settings: object) {
  const { link, api } = sharedServe();
  const before = await api.put('/shared-limits/crm', settings);
  const page = await openTab(link);
  await page.getByRole('link', { name: 'Shared limits' }).click();
  await button(page, 'Edit').click();
  const rule = (number: number) => page.getByRole('group', { name: `Rule ${number}` }).first();
  async function saved() {
    await page.getByRole('dialog').first().waitFor({ state: 'detached' });
    return api.get('/shared-limits/crm');
  }
  return { page, before, rule, saved };
}

test('a limit is typed in plain words, corrected, paused, edited and deleted', async () => {
  const { link, api } = sharedServe();
  const page = await openTab(link);
  await page.getByRole('link', { name: 'Shared limits' }).click();
  await button(page, 'New shared limit').click();
  const rule = (number: number) => page.getByRole('group', { name: `Rule ${number}` });
  await field(page, 'Name').fill('crm');
  await field(rule(1), 'How many').fill('100');
  await field(rule(1), 'Length of time').fill('10');
  await field(rule(1), 'Unit of time').selectOption('seconds');
  await button(page, 'Add a rule').click();
  await field(rule(2), 'How many').fill('250,000');
  await field(rule(2), 'Unit of time').selectOption('day');
  await field(rule(2), 'Starts again at midnight in').fill('New York');
  await button(page, 'Create shared limit').click();
  await expectText(rule(2).getByRole('alert'), 'The time zone must be an IANA');

  await field(rule(2), 'Starts again at midnight in').fill('America/New_York');
  await button(page, 'Create shared limit').click();
  const card = region(page, 'crm');
  await expectText(card, /100 calls per 10 seconds.*250,000 calls per day from midnight in America\/New_York/);
  const rules = [
    { max: 100, per: '10s' },
    { max: 250_000, per: 'day', timezone: 'America/New_York' },
  ];
  expect((await api.get('/shared-limits/crm')).settings).toEqual({ rules });

  await button(card, 'Pause').click();
  await expectText(card, 'The shared limit crm is paused.');
  await button(card, 'Edit').click();
  await page.getByText('More options').click();
  await field(page, 'Most in flight').fill('4');
  await button(page, 'Save changes').click();
  await expectText(card, '(at most 4)');
  expect(await api.get('/shared-limits/crm')).toMatchObject({ settings: { rules }, status: { paused: true } });

  await button(page, 'New shared limit').click();
  await field(page, 'Name').fill('crm');
  await field(rule(1), 'How many').fill('1');
  await button(page, 'Create shared limit').click();
  await expectText(page.getByRole('alert'), 'There is a shared limit called crm already.');
  await button(page, 'Close').click();

  await button(card, 'Delete').click();
  await button(page, 'Delete shared limit').click();
  await expectText(page.getByRole('main'), 'There is no shared limit yet.');
});

test("a limiter's editor makes a limit on the spot, asks for its cost, and picks another", async () => {
  const { serve, sheet, page } = await openWorkflow({ columns: ['size'], steps: [limiter({ requests: '5' })] });
  await serve.api.put('/shared-limits/crm', { rules: [{ max: 5, per: 'second' }] });
  await openScreen(page, 'Rate Limiter');
  await button(page, 'New shared limit').click();
  await field(page, 'Name').fill('llm');
  await field(page, 'How many').fill('90000');
  await field(page, 'Of what').fill('<b>tokens');
  await button(page, 'Create shared limit').click();
  await expectText(region(page, 'Shared limit llm'), '90,000 <b>tokens per minute');
  await expectText(page.getByRole('form'), 'Add a cost named <b>tokens, or every row fails.');

  await button(page, 'Add to Cost').click();
  await field(page, 'Cost 1 name').fill('<b>tokens');
  await field(page, 'Cost 1 value').fill('{{input.size}}');
  await field(page, 'Requests').fill('');
  await save(page);
  const cost = [{ name: '<b>tokens', value: '{{input.size}}' }];
  expect((await sheet.steps[0].get()).inputs).toEqual({ per: 'minute', shared_limit: 'llm', cost });

  await field(page, 'Shared limit').selectOption('crm');
  await page.getByText('One row every').waitFor();
  await save(page);
  await expectText(page.getByRole('navigation'), 'Rate Limiter shares crm');
});

test('the bar, the members and the sheet follow rows that use a limit up', async () => {
  const { link, api } = sharedServe();
  const destination = await startDestination();
  await api.put('/shared-limits/crm', { rules: [{ max: 3, per: '24h' }] });
  const steps = [limiter({ shared_limit: 'crm' }), postTo(destination.url)];
  const sheet = await api.build({ name: 'Leads', columns: ['n'], steps });
  const page = await openTab(link, { viewport: { width: 375, height: 700 } });
  await page.getByRole('link', { name: 'Shared limits' }).click();
  await expectText(region(page, 'crm'), /0 used.*Leads.*None waiting/);

  await sheet.addRows(numbered(5));
  await expectText(region(page, 'crm'), /3 used.*Leads.*2 waiting/);
  expect(await page.getByRole('progressbar').evaluate((bar: any) => bar.position)).toBe(1);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(375);

  await button(page, 'Pause').click();
  await page.getByRole('link', { name: 'All workflows' }).click();
  await page.getByRole('link', { name: 'Leads' }).click();
  await expectText(page.getByRole('main'), /The shared limit crm is paused.*Releases per/);
});

test('the LLM template makes a limit with a token rule, and a second workflow joins it as it then is', async () => {
  const { link, api } = sharedServe();
  const page = await openTab(link);
  async function create() {
    await button(page, /^Ask an LLM/).click();
    await button(page, 'Create workflow').click();
    await page.getByRole('link', { name: 'shares llm' }).waitFor();
    await page.getByRole('link', { name: 'All workflows' }).click();
    return api.get('/shared-limits/llm');
  }
  expect((await create()).settings.rules[1]).toMatchObject({ of: 'tokens', read_from: 'usage.total_tokens' });

  const { settings } = await api.put('/shared-limits/llm', { rules: [{ max: 7, per: 'second' }] });
  expect(await create()).toMatchObject({ settings, status: { members: [{}, {}] } });
});

test('the proxy URL and a curl line can be copied', async () => {
  const { link, api } = sharedServe();
  const destination = await startDestination();
  const settings = { rules: [{ max: 10, per: 'second' }], upstream: destination.url };
  const { proxy_url } = await api.put('/shared-limits/crm', settings);
  const page = await openTab(link);
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await page.getByRole('link', { name: 'Shared limits' }).click();
  for (const [label, text] of Object.entries({ 'proxy URL': proxy_url, 'curl command': `curl -i '${proxy_url}/'` })) {
    await button(page, `Copy the ${label}`).click();
    await expectText(button(page, `Copy the ${label}`), 'Copied');
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe(text);
  }
});

test('rules for each key, a cost in two parts and a reply rule are typed, and survive the next edit', async () => {
  const { page, rule, saved } = await editLimit({ rules: [{ max: 20, per: 'second' }] });
  await button(page, 'Add a rule').click();
  await field(rule(2), 'How many').fill('2000');
  await field(rule(2), 'Of what').fill('tokens');
  await field(rule(2), 'A reply states its cost in').fill('usage.input');
  await button(rule(2), 'Add a part of the cost').click();
  await field(rule(2), 'Plus what it states in').fill('usage.output');
  await field(rule(2), 'For whom').selectOption('for each key');
  for (const [index, max] of ['15,000', 'many'].entries()) {
    await button(rule(2), 'Give a key another number').click();
    await field(rule(2), `Key ${index + 1}`).fill('acme');
    await field(rule(2), `Number of key ${index + 1}`).fill(max);
  }
  await page.getByText('More options').click();
  await button(page, 'Add a reply rule').click();
  await field(page, 'Condition 1 value 1').fill('403');
  await field(page, 'Then').selectOption('slow_down');
  await button(page, 'Save changes').click();
  await expectText(rule(2).getByRole('alert'), 'This rule names the key "acme" twice.');
  await field(rule(2), 'Key 2').fill('<b>globex');
  await button(page, 'Save changes').click();
  await expectText(rule(2).getByRole('alert'), 'The number for "<b>globex" must be a whole number');
  await field(rule(2), 'Number of key 2').fill('5000');
  await button(page, 'Save changes').click();

  const { settings } = await saved();
  expect(settings.rules[1]).toEqual({
    ...{ max: 2000, per: 'minute', of: 'tokens', read_from: ['usage.input', 'usage.output'] },
    ...{ per_key: true, max_by_key: { acme: 15_000, '<b>globex': 5000 } },
  });
  expect(settings.reply_rules).toMatchObject([
    { if: [{ conditions: [{ variable: '{{reply.status}}', values: ['403'] }] }], then: 'slow_down' },
  ]);
  const rules = page.getByRole('list', { name: 'Rules' });
  await expectText(rules, /0 used 2,000 tokens per minute for each key But .*<b>globex gets 5,000/);
  expect(await rules.getByRole('progressbar').count()).toBe(1);

  await button(page, 'Edit').click();
  await button(page, 'Save changes').click();
  expect((await saved()).settings).toEqual(settings);
});

test('a rule that gets a new count is saved with a warning', async () => {
  const { page, rule, saved } = await editLimit({ rules: [{ max: 20, per: 'day' }] });
  await field(rule(1), 'For whom').selectOption('for each key');
  await button(page, 'Save changes').click();
  await expectText(page.getByRole('dialog'), /Saved, with a warning Rule 1 .*count/);
  await button(page, 'Done').click();
  expect((await saved()).settings.rules).toEqual([{ max: 20, per: 'day', per_key: true }]);
});

test('a unit that waiting rows cannot state is refused, and not taken for a change made elsewhere', async () => {
  const { page, rule } = await editLimit({ rules: [{ max: 20, per: 'second' }] });
  const { api } = sharedServe();
  await api.post('/shared-limits/crm/pause');
  const sheet = await api.build({ name: 'Leads', columns: ['n'], steps: [limiter({ shared_limit: 'crm' })] });
  await sheet.addRows(numbered(1));
  await expectText(page.getByRole('list', { name: 'Members' }), '1 waiting');
  await field(rule(1), 'Of what').fill('points');
  await button(page, 'Save changes').click();
  await expectText(page.getByRole('alert'), /Leads: Rate Limiter.* state no cost in "points"/);
});

test('one notice gives the cause that stands, through a hold, a Stop and a pause', async () => {
  const { api } = sharedServe();
  const destination = await startDestination(() => ({ status: 429, headers: { 'retry-after': '3600' }, body: 'Busy' }));
  await api.put('/shared-limits/crm', { rules: [{ max: 20, per: 'second' }] });
  const steps = [limiter({ shared_limit: 'crm' }), postTo(destination.url)];
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps }, numbered(2));
  const notice = page.locator('.notice');
  await sheet.post('/run-all');
  await expectText(notice, /^Rate Limiter is holding rows back.*goes on by itself.*Busy Try now$/);
  await sheet.post('/stop');
  await expectText(notice, /^[^.]* is on hold[^.]*\. Nothing waits now, and the hold ends .* End the hold$/);

  await sheet.post('/run-all');
  await api.post('/shared-limits/crm/pause');
  await expectText(notice, /^The shared limit crm is paused\.[^.]*\. Resume crm$/);
  const refused = destination.calls.length;
  await button(notice, 'Resume crm').click();
  await destination.received(refused + 1);

  await page.getByRole('link', { name: 'Shared limits' }).click();
  await expectText(region(page, 'crm'), /is holding calls back.*Busy Try now.*Pace On hold/);
  destination.replyWith(() => {});
  await button(page, 'Try now').click();
  await page.goBack();
  await expectText(sheetRow(page, 2), 'ok: true');
});

test("a day's rule that is used up is named on the sheet, on the card and in the preview", async () => {
  const destination = await startDestination();
  const rules = [
    { max: 20, per: 'second' },
    { max: 2, per: 'day', timezone: MIDDAY_ZONE },
  ];
  await sharedServe().api.put('/shared-limits/crm', { rules });
  const steps = [limiter({ shared_limit: 'crm' }), postTo(destination.url)];
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps }, numbered(3));
  await sheet.post('/run-all');
  await expectText(page.locator('.notice'), /crm has used up its 2 calls per day\. .*by itself on .* at 00:00/);
  await openScreen(page, 'Rate Limiter');
  await expectText(region(page, 'Shared limit crm'), /Pace Stopped by 2 calls per day Next call .* at 00:00/);
  await expectText(
    region(page, 'What this rate means'),
    /is through on .* the first goes on .* at 00:00, because crm has used up its 2 calls per day/,
  );
});

test('a limit in use links to its steps, which are asked for a rate when they leave it', async () => {
  const { link, api } = sharedServe();
  await api.put('/shared-limits/crm', { rules: [{ max: 20, per: 'second' }] });
  await api.build({ name: 'Leads', columns: ['n'], steps: [limiter({ shared_limit: 'crm', priority: 'low' })] });
  const page = await openTab(link);
  await page.getByRole('link', { name: 'Shared limits' }).click();
  await button(page, 'Delete').click();
  await expectText(page.getByRole('dialog'), /crm is in use.*a rate of its own/);
  await page.getByRole('dialog').getByRole('link', { name: 'Leads: Rate Limiter' }).click();

  await field(page, 'Shared limit').selectOption('None');
  await button(page, 'Save').click();
  await expectText(page.getByRole('alert'), /^Type how many rows may go\./);
  await field(page, 'Requests').fill('5');
  await save(page);
  expect((await api.get('/shared-limits/crm')).status.members).toEqual([]);
});

test("a slash after Proxy to keeps the proxy's address, and a real change asks first", async () => {
  const { url } = await startDestination();
  const { page, before, saved } = await editLimit({ rules: [{ max: 10, per: 'second' }], upstream: `${url}/v1` });
  await field(page, 'Proxy to').fill(`${url}/v1/`);
  await button(page, 'Save changes').click();
  expect(await saved()).toMatchObject({ settings: { upstream: `${url}/v1/` }, proxy_url: before.proxy_url });

  await button(page, 'Edit').click();
  await field(page, 'Proxy to').fill(`${url}/v2`);
  await button(page, 'Save changes').click();
  await button(page, 'Cancel').click();
  expect((await sharedServe().api.get('/shared-limits/crm')).proxy_url).toBe(before.proxy_url);
  await button(page, 'Save changes').click();
  await button(page, 'Save and change it').click();
  const after = await saved();
  expect(after.settings.upstream).toBe(`${url}/v2`);
  expect(after.proxy_url).not.toBe(before.proxy_url);
});
