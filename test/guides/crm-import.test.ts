import { crmApi } from './apis/crm';
import { followGuide, linesOf } from './guide';

async function follow() {
  const crm = crmApi();
  return { crm, ...(await followGuide('crm-import', crm.script)) };
}

test('a typo fails alone, and once it is mended only that contact is sent', async () => {
  const { crm, api, runAsShown, edit, run } = await follow();
  await runAsShown(1);

  edit('contacts.csv', 'Frnace', 'FR');
  const callsBefore = api.calls.length;
  expect((await run()).code).toBe(0);
  expect(api.calls.slice(callsBefore).map(({ json }) => json)).toEqual([
    { contacts: [{ email: 'cy@example.com', country: 'FR' }] },
  ]);
  expect(crm.contacts).toHaveLength(5);
});

test('a long list goes in batches, within the rate, and outlasts its token', async () => {
  const { crm, api, write, start, results, tooFast } = await follow();
  write('contacts.csv', `Email,Country\n${linesOf(1200, (n) => `contact-${n}@example.com,GB`)}`);
  const running = start();
  await api.received(4);
  crm.expireTokens();

  expect((await running.exited).code).toBe(0);
  expect(tooFast()).toEqual([]);
  expect(api.calls.filter(({ url }) => url === '/oauth/token')).toHaveLength(2);
  expect(Math.max(...api.calls.map(({ json }) => json?.contacts.length ?? 0))).toBe(100);
  expect(crm.contacts).toHaveLength(1200);
  const emailOf = (id: string) => crm.contacts[Number(id.slice(1)) - 1];
  expect(results().filter((line) => emailOf(line['http_api_call_1.outputs.id']) === line.Email)).toHaveLength(1200);
});

test('a wrong secret ends the run before any contact is sent', async () => {
  const { api, setSecret, secret, run, runAsShown } = await follow();
  setSecret('wrong');
  expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining('The token endpoint refused') });
  expect(api.calls.map(({ url }) => url)).toEqual(['/oauth/token']);

  setSecret(secret);
  await runAsShown(1);
});
