import { randomUUID } from 'node:crypto';
import { setSecret } from '../http/support';
import { redisClient } from '../support/redis';
import { startDestination, type Call, type Reply } from '../support/destination';
import { callStep, limiterStep, N_COLUMN, startTestServer } from '../support/server';
import { until } from '../support/wait';

export const CLIENT_SECRET = 'client/secret+of-the-tests';
export const SEED = 'the-first-refresh-token';
export const WITH_SEED = { refresh_token: '{{secret.SEED}}' };

export const formOf = ({ body }: Call) => Object.fromEntries(new URLSearchParams(body));
export const bearerOf = ({ headers }: Call) => headers.authorization?.replace('Bearer ', '') ?? '';

/** Changes the usual reply, whose `body` has a new access token and a new refresh token. */
type Twist = (body: Record<string, unknown>, index: number) => Reply | void | Promise<Reply | void>;

/** A token endpoint that can be made to misbehave, and an API that takes its tokens until they are revoked. */
export async function startProvider(twist: Twist = () => {}) {
  const valid = new Set<string>();
  const issued: { access_token: string; refresh_token: string }[] = [];
  const endpoint = await startDestination(async (_, index) => {
    const body = { access_token: `access-${randomUUID()}`, refresh_token: `refresh-${randomUUID()}` };
    issued.push({ ...body });
    valid.add(body.access_token);
    return (await twist(body, index)) ?? { body };
  });
  const api = await startDestination((call) => (valid.has(bearerOf(call)) ? {} : { status: 401 }));
  return {
    endpoint,
    api,
    valid,
    issued,
    oauth: { token_url: `${endpoint.url}/token`, client_id: 'app', client_secret: '{{secret.CLIENT}}' },
    twistWith: (next: Twist = () => {}) => void (twist = next),
    refreshTokensSent: () => endpoint.calls.map((call) => formOf(call).refresh_token),
  };
}

interface Setup {
  twist?: Twist;
  oauth?: object;
  inputs?: object;
  limiter?: object;
}

/** A limiter and a call with `oauth`, on a server in this process. */
export async function oauthChain({ twist, oauth, inputs, limiter }: Setup = {}) {
  setSecret('CLIENT', CLIENT_SECRET);
  setSecret('SEED', SEED);
  const [server, provider] = await Promise.all([startTestServer(), startProvider(twist)]);
  const call = callStep(provider.api.url, { oauth: { ...provider.oauth, ...oauth }, ...inputs });
  const steps = [limiterStep({ requests: '25', per: 'second', ...limiter }), call];
  const sheet = await server.api.build({ columns: [N_COLUMN, 'tenant'], steps });
  const status = () => sheet.steps[0].get('/limiter');
  return {
    ...provider,
    server,
    sheet,
    steps,
    status,
    statusWhen: (holds: (found: any) => unknown) =>
      until(async () => {
        const found = await status();
        return holds(found) && found;
      }, 'the status of the limiter'),
    /** Runs more rows, and gives the call's cells of all rows. */
    async run(rows: object[], timeoutMs?: number) {
      await sheet.addRows(rows);
      return (await sheet.finished(timeoutMs)).map((row) => row.cells.http_api_call_1);
    },
  };
}

export function expectComplete(cells: { status: string; attempts?: number }[], count: number) {
  expect(cells.map(({ status, attempts }) => [status, attempts])).toEqual(Array(count).fill(['complete', 1]));
}

/** Every key of a namespace with its content. DUMP is not used, since it compresses what is searched for. */
export async function dumpOf(namespace: string): Promise<string> {
  const redis = redisClient();
  const reads: Record<string, (key: string) => Promise<unknown>> = {
    string: (key) => redis.get(key),
    hash: (key) => redis.hgetall(key),
    set: (key) => redis.smembers(key),
    zset: (key) => redis.call('ZRANGE', key, 0, -1),
    list: (key) => redis.lrange(key, 0, -1),
    stream: (key) => redis.xrange(key, '-', '+'),
    none: async () => null,
  };
  const keys = await redis.keys(`*${namespace}*`);
  return JSON.stringify(await Promise.all(keys.map(async (key) => [key, await reads[await redis.type(key)](key)])));
}
