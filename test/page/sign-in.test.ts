import { button, expectText, field, openTab, sharedServe } from './browser';

test('the printed link signs in, and its key is in no address, history entry or log line', async () => {
  const serve = sharedServe();
  const page = await openTab(serve.link);
  await button(page, /Pace an API/).waitFor();
  expect(page.url()).toBe(`${serve.url}/`);
  await page.reload();
  await button(page, /Pace an API/).waitFor();

  const { entries } = await (await page.context().newCDPSession(page)).send('Page.getNavigationHistory');
  expect(entries.map(({ url }) => url)).toEqual(['about:blank', `${serve.url}/`]);
  expect((serve.output.stdout + serve.output.stderr).replace(serve.link, '')).not.toContain(serve.apiKey);
});

test('without a key the page asks for one, says when it is wrong, and forgets it on signing out', async () => {
  const serve = sharedServe();
  const page = await openTab(serve.url);
  for (const wrong of ['wrong', '“curly quotes”']) {
    await field(page, 'API key').fill(wrong);
    await page.keyboard.press('Enter');
    await expectText(page.getByRole('alert'), 'That key is not the one');
  }

  await field(page, 'API key').fill(` ${serve.apiKey} `);
  await page.keyboard.press('Enter');
  await button(page, /Pace an API/).waitFor();

  await button(page, 'Sign out').click();
  await page.reload();
  await field(page, 'API key').waitFor();
  expect(await page.context().storageState()).toMatchObject({ origins: [] });
});

test('a link opened in a tab that shows the sign-in form signs in too', async () => {
  const serve = sharedServe();
  const page = await openTab(`${serve.url}/#key=stale`);
  await expectText(page.getByRole('alert'), 'That key is not the one');
  await page.goto(serve.link);
  await button(page, /Pace an API/).waitFor();
  expect(page.url()).toBe(`${serve.url}/`);
});

test('a pasted link signs every tab in, a wrong link ends no sign-in, and signing out reaches every tab', async () => {
  const serve = sharedServe();
  const page = await openTab(serve.url);
  const other = await page.context().newPage();
  await other.goto(serve.url);
  await field(page, 'API key').fill(serve.link);
  await page.keyboard.press('Enter');
  await button(other, /Pace an API/).waitFor();

  await other.goto('about:blank');
  await other.goto(`${serve.url}/#key=wrong`);
  await button(other, /Pace an API/).waitFor();

  await button(page, 'Sign out').click();
  await field(other, 'API key').waitFor();
  expect(await other.getByRole('alert').count()).toBe(0);
});
