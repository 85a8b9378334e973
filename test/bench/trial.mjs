// Runs one case of one trial in a process of its own, on an empty Redis, and sends the figures to run.mjs.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { info } from './measure.mjs';

// A signal would end this process without ending those that it has started.
for (const event of ['SIGINT', 'SIGTERM', 'disconnect']) process.on(event, () => process.exit(1));
process.setMaxListeners(0);

const { name, url, ...settings } = JSON.parse(process.argv[2]);
const redis = new Redis(url);
await redis.flushall('SYNC');
// What the last case deleted is freed in the background, and would be taken off this one's memory.
while ((await info(redis, 'lazyfree_pending_objects')) > 0) await sleep(20);
await redis.slowlog('RESET');
const figures = await (await import(`./trials/${name}.mjs`)).run({ url, redis, ...settings });
process.send(figures, () => process.exit(0));
