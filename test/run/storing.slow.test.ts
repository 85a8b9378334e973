// A file is stored 500 rows at a time. For each batch Redis first hands out row numbers, with a reply that has `lastSeq`.
import type { Script } from '../support/destination';
import { startProxy } from '../support/proxy';
import { redisClient, startRedis } from '../support/redis';
import { HEAVY_TEST_MS, until } from '../support/wait';
import { numbers, resultsOf, startJob } from './job';

jest.setTimeout(HEAVY_TEST_MS);

const ROWS = 1100;
const rowNumbersIn = (stdout: string) => resultsOf(stdout).map((row) => row['Row Number']);

async function jobBehindProxy(script?: Script) {
  const [job, redis] = [await startJob(ROWS, script), await startRedis()];
  const proxy = await startProxy(redis.url);
  job.setSteps(job.call());
  job.env.REDIS_URL = proxy.url;
  return { job, redis, proxy };
}

/** Starts the job, and has Redis take a snapshot that holds its first batch. The command is then frozen. */
async function frozenAtSnapshot(script?: Script) {
  const { job, redis, proxy } = await jobBehindProxy(script);
  const lost = proxy.loseReply(/"lastSeq":1000\b/, 'cut');
  const running = job.spawn();
  await lost;
  running.signal('SIGSTOP');
  await redisClient(redis.url).save();
  return { job, redis, proxy, running };
}

test.each([
  ['before it has stored the first batch', /"lastSeq":500\b/],
  ['after it has stored the first batch', /"lastSeq":500\b[^]*"result":true/],
  ['before it has stored a later batch', /"lastSeq":1000\b/],
  ['after it has stored a later batch', /"lastSeq":1000\b[^]*"result":true/],
])("a run goes on, with each row once, when Redis's reply is lost %s", async (_, replies) => {
  const { job, proxy } = await jobBehindProxy();
  let heard = '';
  const lost = proxy.loseReply({ test: (reply) => replies.test((heard += reply)) }, 'cut');
  const { code, stdout } = await job.run();
  await lost;

  expect(code).toBe(0);
  expect(rowNumbersIn(stdout)).toEqual(numbers(ROWS));
  expect(job.sent().toSorted()).toEqual(numbers(ROWS).toSorted());
});

test('rows that an earlier command stored, and that Redis forgets while the rest are stored, are stored again', async () => {
  const { job, redis, proxy, running } = await frozenAtSnapshot();
  const thirdBatch = proxy.loseReply(/"lastSeq":1600\b/, 'cut');
  running.signal('SIGCONT');
  await thirdBatch;
  await running.stop('SIGKILL');

  const thirdBatchAgain = proxy.loseReply(/"lastSeq":1700\b/, 'cut');
  const again = job.spawn();
  await thirdBatchAgain;
  again.signal('SIGSTOP');
  await redis.restart();
  again.signal('SIGCONT');
  const { code, stdout, stderr } = await again.exited;

  expect(stderr).toContain('1,000 of 1,100 rows are stored');
  expect(code).toBe(0);
  expect(rowNumbersIn(stdout)).toEqual(numbers(ROWS));
});

test('a run whose rows Redis forgets after all were stored ends with 1, and the same command sends them', async () => {
  let holdsLastRow = true;
  const { job, redis, running } = await frozenAtSnapshot(({ json }) =>
    holdsLastRow && json.n === `${ROWS}` ? { status: 429, headers: { 'retry-after': '3600' } } : {},
  );
  running.signal('SIGCONT');
  await until(() => job.sent().includes(`${ROWS}`), 'the last row', HEAVY_TEST_MS);
  await redis.restart();
  expect(await running.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('Redis has lost 600 rows') });

  holdsLastRow = false;
  const { code, stdout } = await job.run();
  expect(code).toBe(0);
  expect(rowNumbersIn(stdout)).toEqual(numbers(ROWS));
});
