import { pairs } from '../http/support';
import { limiter, startJob } from '../run/job';
import { CLIENT_SECRET, oauthChain, startProvider } from './support';

test('bad settings get a 400 that names the input, and never quotes a secret', async () => {
  const { sheet, oauth } = await oauthChain();
  const cases: [object, RegExp][] = [
    [{ token_url: null }, /^oauth needs token_url/],
    [{ token_url: 'login.example.com' }, /^oauth.token_url must be an http/],
    [{ token_url: 'https://{{input.tenant}}.example.com/token' }, /^oauth.token_url .* no row/],
    [{ token_url: '{{secret.URL}}{{input.tenant}}' }, /^oauth.token_url .* no row/],
    [{ client_id: ' ' }, /^oauth needs client_id/],
    [{ client_secret: 'typed-in' }, /^oauth.client_secret must be one reference to a secret/],
    [{ refresh_token: '{{input.tenant}}' }, /^oauth.refresh_token must be one reference to a secret/],
    [{ client_secret: '' }, /^oauth needs client_secret, refresh_token or both/],
    [{ client_auth: 'jwt' }, /^oauth.client_auth must be one of body, basic/],
    [{ params: pairs({ client_secret: 'typed-in' }) }, /^oauth.params has "client_secret"/],
    [{ scope: '{{oauth.scope}}' }, /^oauth cannot read the token/],
    [{ secret: 'typed-in' }, /^oauth has no field "secret"/],
  ];
  for (const [change, message] of cases) {
    const { status, body } = await sheet.steps[1].request('PATCH', '', { inputs: { oauth: { ...oauth, ...change } } });
    expect([status, body.errors]).toMatchObject([400, [{ field: 'oauth', message: expect.stringMatching(message) }]]);
    expect(JSON.stringify(body)).not.toContain('typed-in');
  }
  await sheet.steps[1].configure({ oauth: { ...oauth, token_url: 'https://example.com/{{input.tenant}}/token' } });
});

test('a header that the token replaces, and a token that cannot be read, are warned of', async () => {
  const { sheet } = await oauthChain();
  const warningsOf = async (inputs: object) =>
    (await sheet.steps[1].request('PATCH', '', { inputs })).body.warnings?.map(({ code }: any) => code);
  expect(await warningsOf({ headers: pairs({ authorization: 'x' }) })).toEqual(['repeated_name']);
  expect(await warningsOf({ headers: pairs({ a: '{{oauth.refresh_token}}' }) })).toEqual(['unresolved_reference']);
  expect(await warningsOf({ headers: pairs({ authorization: 'Zoho {{oauth.access_token}}' }) })).toBeUndefined();
  expect(await warningsOf({ oauth: null })).toEqual(['unresolved_reference']);
});

test('a trial gets a new token each time, and says only whether that worked', async () => {
  const { sheet, twistWith, api } = await oauthChain();
  const trial = () => sheet.steps[1].post('/token', {});
  expect(await trial()).toEqual({ ok: true, reason: null });
  twistWith(() => ({ status: 401, body: { error: 'invalid_client' } }));
  expect(await trial()).toEqual({ ok: false, reason: 'The token endpoint refused (HTTP 401: invalid_client).' });
  twistWith();
  expect(await trial()).toEqual({ ok: true, reason: null });
  expect(api.calls).toEqual([]);
});

test('rowgate run gets a token first, and exits with 2 if that is refused; a dry run gets none', async () => {
  const job = await startJob(3);
  const { oauth, endpoint, twistWith } = await startProvider(() => ({
    status: 400,
    body: { error: 'invalid_client' },
  }));
  job.env.ROWGATE_SECRET_CLIENT = CLIENT_SECRET;
  job.setSteps(limiter(), job.call({ oauth }));

  expect((await job.run('--dry-run')).stdout).toContain('Authorization: Bearer {{oauth.access_token}}');
  expect(endpoint.calls).toEqual([]);
  expect(await job.run()).toMatchObject({ code: 2, stderr: expect.stringMatching(/Step 2 .*invalid_client/) });
  expect(job.sent()).toEqual([]);
  twistWith();
  expect((await job.run()).code).toBe(0);
  expect([job.sent(), endpoint.calls.length]).toEqual([['1', '2', '3'], 2]);
});
