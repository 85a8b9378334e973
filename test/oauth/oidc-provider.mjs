// An authorization server whose refresh tokens rotate. It prints a line of JSON as it starts, and for each token request.
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const [secret, lifeSeconds] = process.argv.slice(2);
const server = createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const url = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(url, {
  clients: [
    {
      client_id: 'app',
      client_secret: secret,
      grant_types: ['authorization_code', 'refresh_token', 'client_credentials'],
      redirect_uris: [`${url}/back`],
    },
  ],
  features: { clientCredentials: { enabled: true } },
  rotateRefreshToken: true,
  clockTolerance: 0,
  ttl: { AccessToken: Number(lifeSeconds), ClientCredentials: Number(lifeSeconds), RefreshToken: 3600, Grant: 3600 },
});

provider.use(async (context, next) => {
  if (context.path === '/is-live') {
    const token = context.get('token');
    const found = (await provider.AccessToken.find(token)) ?? (await provider.ClientCredentials.find(token));
    context.status = found ? 200 : 401;
    return;
  }
  await next();
  console.log(JSON.stringify({ sent: context.oidc?.params?.refresh_token, reply: context.body }));
});
server.on('request', provider.callback());

// What a user's consent would leave behind.
const about = { accountId: 'user', scope: 'offline_access' };
const grant = new provider.Grant({ accountId: about.accountId, clientId: 'app' });
grant.addOIDCScope(about.scope);
const client = await provider.Client.find('app');
const first = new provider.RefreshToken({ ...about, client, grantId: await grant.save(), gty: 'authorization_code' });
console.log(JSON.stringify({ url, seed: await first.save() }));
