// rowgate and its peers behind one interface: `count` limiters at 25 a second, each with a backlog of `rows`.
// `onCall(limiterIndex)` runs at the start of each one's handler.
import { randomUUID } from 'node:crypto';
import Bottleneck from 'bottleneck';
import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { createRateLimiter } from './build.mjs';

export const RATE = 25;
export const GAP_MS = 1000 / RATE;
export const FULL_RATE = { inputs: { requests: String(RATE), per: 'second' } };

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const newRows = (count) => times(count, () => ({ rowId: randomUUID() }));
export const newJobs = (count) =>
  times(count, () => ({ name: 'row', opts: { jobId: randomUUID(), removeOnComplete: true } }));

export const PACERS = {
  async rowgate({ url, count, rows, onCall, rate = FULL_RATE }) {
    const producer = createRateLimiter({ connection: url });
    for (let index = 0; index < count; index++) {
      await producer.configure(String(index), rate);
      await producer.submit(String(index), newRows(rows));
    }
    await producer.close();
    createRateLimiter({ connection: url, onRelease: ({ limiterId }) => onCall(Number(limiterId)) });
  },

  // At its best: one job a gap, a queue for each limiter, and the connection that can be shared, shared.
  async bullmq({ url, count, rows, onCall }) {
    const connection = new Redis(url, { maxRetriesPerRequest: null }).setMaxListeners(0);
    for (let index = 0; index < count; index++) await new Queue(`q${index}`, { connection }).addBulk(newJobs(rows));
    const options = { connection, limiter: { max: 1, duration: GAP_MS }, concurrency: 4 };
    times(count, (index) => new Worker(`q${index}`, async () => onCall(index), options));
  },

  // Its backlog lives in the process and costs a round trip a job, so it is given only a few at a time.
  async bottleneck({ url, count, onCall }) {
    const connection = new Bottleneck.IORedisConnection({ client: new Redis(url) });
    const limiters = times(count, (index) => new Bottleneck({ id: `b${index}`, connection, minTime: GAP_MS }));
    await Promise.all(limiters.map((limiter) => limiter.ready()));
    limiters.forEach((limiter, index) =>
      times(4, async () => {
        for (;;) await limiter.schedule(async () => onCall(index));
      }),
    );
  },
};
