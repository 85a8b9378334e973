import { setTimeout as sleep } from 'node:timers/promises';
import { Alarm, within } from '../../src/timing/timers';
import { onCleanup } from '../support/cleanup';
import { recordingLimiter, rowsNamed } from '../support/library';
import { redisClient, startRedis } from '../support/redis';
import { range } from '../support/server';
import { until } from '../support/wait';

const DAY_MS = 86_400_000;

/** A limiter that has released its first row, alone on a Redis so that the commands can be counted. */
async function restingBacklog(inputs: object, rowCount: number) {
  const { url } = await startRedis();
  const recording = await recordingLimiter(inputs, { connection: url });
  await recording.limiter.submit('crm', rowsNamed(...range(rowCount, 1).map(String)));
  await until(async () => (await recording.limiter.status('crm')).waiting < rowCount, 'the first release');

  const redis = redisClient(url);
  const count = async () => Number(/total_commands_processed:(\d+)/.exec(await redis.info('stats'))![1]);
  const [countBefore, startedAt] = [await count(), performance.now()];
  await until(() => performance.now() - startedAt > 1000, 'a second of rest');
  const commandsASecond = ((await count()) - countBefore) / ((performance.now() - startedAt) / 1000);
  return { ...recording, commandsASecond };
}

/** Heartbeats and sweeps come to about 100. A busy loop, or any work for each row, comes to thousands. */
const RESTING_COMMANDS_A_SECOND = 400;

test('at 1 a day, one of 40 rows goes, the process rests, and the last is expected in 39 days', async () => {
  const timers = jest.spyOn(globalThis, 'setTimeout');
  onCleanup(() => timers.mockRestore());
  const { limiter, calls, commandsASecond } = await restingBacklog({ requests: '1', per: 'day' }, 40);

  expect(calls).toHaveLength(1);
  expect(commandsASecond).toBeLessThan(RESTING_COMMANDS_A_SECOND);
  // The next release is kept on Redis's clock. No timer of this process waits for it.
  expect(timers).toHaveBeenCalled();
  expect(Math.max(...timers.mock.calls.map(([, delayMs = 0]) => delayMs))).toBeLessThanOrEqual(60_000);
  const last = await limiter.position('crm', '40');
  const daysAway = (Date.parse(last!.expected_release_at!) - Date.parse(calls[0].released_at)) / DAY_MS;
  expect(daysAway).toBeCloseTo(39, 4);
});

test('at 10 an hour, 10,000 waiting rows cost Redis no more traffic than a few', async () => {
  const { calls, commandsASecond } = await restingBacklog({ requests: '10', per: 'hour' }, 10_000);

  expect(calls).toHaveLength(1);
  expect(commandsASecond).toBeLessThan(RESTING_COMMANDS_A_SECOND);
});

test('a wait of 39 days does not end at once, as a plain timer of that length does', async () => {
  const alarm = new Alarm();
  onCleanup(() => alarm.ring());
  const sleeping = alarm.sleep(39 * DAY_MS);
  const waits = [sleeping, within(39 * DAY_MS, sleeping)];

  // Timers fire in the order of their times, however late that is.
  expect(await Promise.race([...waits, sleep(20, 'still waiting')])).toBe('still waiting');
});
