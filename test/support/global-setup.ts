import { closeScope } from './cleanup';
import { startRedis } from './redis';

export default async function startSharedRedis() {
  process.env.TEST_REDIS_URL = (await startRedis()).url;
  (globalThis as any).stopSharedRedis = closeScope;
}
