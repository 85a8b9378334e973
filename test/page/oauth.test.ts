import { CLIENT_SECRET, formOf, startProvider } from '../oauth/support';
import { spawnServe } from '../support/process';
import { freshNamespace, redisUrl } from '../support/redis';
import { button, expectText, field, openScreen, openWorkflow, postTo, region, save } from './browser';

test('OAuth is set up in the form, tried with its button, and removed', async () => {
  const { api, oauth, endpoint, issued, twistWith } = await startProvider();
  const env = { ROWGATE_SECRET_CLIENT: CLIENT_SECRET };
  const serve = await spawnServe(['--redis-url', redisUrl(), '--namespace', freshNamespace()], { env });
  const { sheet, page } = await openWorkflow({ columns: ['n'], steps: [postTo(api.url)] }, [{ n: 'acme' }], { serve });
  const group = page.getByRole('group', { name: 'OAuth', exact: true });
  await openScreen(page, 'HTTP API Call');
  await page.getByText('More options').click();
  await button(page, 'Use OAuth').click();
  await field(page, 'Token URL').fill(oauth.token_url);
  await button(page, 'Save').click();
  await expectText(group, 'OAuth needs Client ID.');
  await field(page, 'Client ID').fill('app');
  await field(page, 'Client secret').fill('typed-in');
  await button(page, 'Save').click();
  await expectText(group, 'Client secret must be one reference to a secret');
  await field(page, 'Client secret').fill('{{secret.CLIENT}}');
  await button(page, 'Add to Further fields').click();
  await button(page, 'Add to Further fields').click();
  await field(page, 'Further fields 1 name').fill('account');
  await field(page, 'Further fields 1 value').fill('{{input.n}}');
  await expectText(group, 'Save first');
  await save(page);
  await expectText(region(page, 'Request preview'), 'Authorization: Bearer {{oauth.access_token}}');

  await button(page, 'Get a token').click();
  await expectText(group, 'That worked.');
  expect(endpoint.calls.map(formOf)).toMatchObject([{ client_secret: CLIENT_SECRET, account: 'acme' }]);
  expect(await page.content()).not.toContain(issued[0].access_token);
  twistWith(() => ({ status: 401, body: { error: 'invalid_client' } }));
  await button(page, 'Get a token').click();
  await expectText(group, 'That did not work. The token endpoint refused (HTTP 401: invalid_client).');
  expect(api.calls).toEqual([]);

  await button(page, 'Remove OAuth').click();
  await save(page);
  expect((await sheet.steps[0].get()).inputs.oauth).toBeUndefined();
});
