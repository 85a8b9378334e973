import { RetryLater } from '../../src';
import { FASTEST, recordingLimiter, rowsNamed } from '../support/library';
import { RELEASE, startProxy } from '../support/proxy';
import { freshNamespace, redisUrl } from '../support/redis';

test.each([
  ['is refused', () => new RetryLater(0)],
  ['fails', () => new Error('The CRM is broken.')],
])('a row that %s twice, each time while a turn is under way, is not overtaken', async (_, errorOf) => {
  const proxy = await startProxy(redisUrl());
  let setbacks = 2;
  const { limiter, rowIds, idle } = await recordingLimiter(FASTEST, {
    connection: proxy.url,
    namespace: freshNamespace(),
    async onRelease() {
      if (setbacks-- <= 0) return;
      // The gate has released the next row, and this process hears of that only after the setback.
      const passOn = await proxy.holdReply(RELEASE);
      setImmediate(passOn);
      throw errorOf();
    },
  });
  await limiter.submit('crm', rowsNamed('a', 'b', 'c'));

  expect(await idle()).toMatchObject({ released: 3 });
  expect(rowIds()).toEqual(['a', 'a', 'a', 'b', 'c']);
});
