/** oidc-provider on loopback, and an API that takes only its live tokens. */
import { join } from 'node:path';
import { startDestination } from '../support/destination';
import { spawnProgram } from '../support/process';
import { until } from '../support/wait';
import { bearerOf, CLIENT_SECRET } from './support';

interface Event {
  url?: string;
  seed?: string;
  /** The refresh token of a request, and the reply to it. */
  sent?: string;
  reply?: { access_token?: string; refresh_token?: string; error?: string };
}

/** The package is an ES module, which Jest cannot load, so it runs in a process of its own. */
export async function startAuthorizationServer(lifeSeconds: number) {
  const args = [join(__dirname, 'oidc-provider.mjs'), CLIENT_SECRET, `${lifeSeconds}`];
  const { output } = spawnProgram(process.execPath, args);
  const events = () =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.startsWith('{'))
      .map((line): Event => JSON.parse(line));
  const { url, seed } = await until(() => events()[0], 'the authorization server', 60_000);
  // It repeats the token, as some APIs do.
  const api = await startDestination(async (call) => {
    const { status } = await fetch(`${url}/is-live`, { method: 'HEAD', headers: { token: bearerOf(call) } });
    return { status, body: { you_sent: call.headers.authorization } };
  });
  return {
    api,
    seed: seed!,
    requests: () => events().slice(1),
    oauth: { token_url: `${url}/token`, client_id: 'app', client_secret: '{{secret.CLIENT}}' },
  };
}
