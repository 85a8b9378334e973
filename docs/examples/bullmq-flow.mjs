// A BullMQ flow of your own with a rate_limiter step. Run it with: REDIS_URL=redis://... node bullmq-flow.mjs
import { FlowProducer, Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { createRateLimiter } from 'rowgate';

const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
const flows = new FlowProducer({ connection });
const sends = new Queue('send', { connection });
// No worker takes these jobs. Each blocks its row's `send` job until the limiter removes it.
const blocks = new Queue('block', { connection });

const limiter = createRateLimiter({
  connection,
  namespace: 'my-engine',
  // A row is delivered at least once, and both of these writes are safe to repeat.
  async onRelease({ rowId, released_at }) {
    const next = await sends.getJob(rowId);
    await next?.updateData({ ...next.data, released_at });
    await blocks.remove(rowId);
  },
});

// The step's Configure Action body, as your engine's user saved it.
await limiter.configure('step-1', {
  inputs: {
    requests: '2',
    per: 'second',
    key: '{{input.account}}',
    exclude: [{ conditions: [{ variable: '.plan', operator: 'is', values: ['enterprise'] }] }],
  },
});

const rows = {
  ana: { account: 'acme', plan: 'free' },
  ben: { account: 'acme', plan: 'free' },
  cai: { account: 'globex', plan: 'free' },
  dev: { account: 'acme', plan: 'enterprise' },
};
await flows.addBulk(
  Object.entries(rows).map(([rowId, data]) => ({
    queueName: 'send',
    name: 'send',
    data,
    opts: { jobId: rowId, removeOnComplete: true },
    children: [
      {
        queueName: 'rate_limiter',
        name: 'step-1',
        data,
        opts: { jobId: rowId, attempts: 5, backoff: 1000, removeOnComplete: true },
      },
      { queueName: 'block', name: 'step-1', opts: { jobId: rowId } },
    ],
  })),
);

// The step hands its row to rowgate and ends, so a waiting row holds no worker.
const step = new Worker('rate_limiter', ({ name, id, data }) => limiter.submit(name, [{ rowId: id, data }]), {
  connection,
});
const sender = new Worker('send', async ({ id, data }) => console.log(`${id} was released at ${data.released_at}`), {
  connection,
});

// A service just keeps running. This script closes after its last row.
let left = Object.keys(rows).length;
await new Promise((resolve) => sender.on('completed', () => --left === 0 && resolve()));
await limiter.close();
await Promise.all([step, sender, flows, sends, blocks].map((part) => part.close()));
await connection.quit();
