// Usage: node close-and-exit.cjs <redis url>
// Uses the library until its standard input ends, then closes it. It never calls process.exit.
const { createRateLimiter, createThrottle } = require('../..');

const store = { connection: process.argv[2], onError() {} };
const limiter = createRateLimiter({ ...store, onRelease: ({ rowId }) => console.log(`released ${rowId}`) });
const throttle = createThrottle({ connection: store.connection, limit: 1, window: '1s' });

async function work() {
  await throttle.check(['a']);
  await limiter.configure('crm', { inputs: { requests: '5', per: 'second' } });
  await limiter.submit(
    'crm',
    Array.from({ length: 1000 }, (_, n) => ({ rowId: `${n}` })),
  );
}

work().catch((error) => console.log(`failed ${error.code}`));
process.stdin.resume().on('end', async () => {
  await Promise.all([limiter.close(), throttle.close()]);
  console.log('closed');
});
