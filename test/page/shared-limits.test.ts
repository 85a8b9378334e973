import { startDestination } from '../support/destination';
import {
  numbered,
  postTo,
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
} from './browser';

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
