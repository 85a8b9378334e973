// Limiters at 25 a second in one process, measured at the start of the handler.
import { info, recorder, ROWS_EACH } from '../measure.mjs';
import { PACERS } from '../pacers.mjs';

export const cases = [1, 100, 400, 1000].flatMap((count) =>
  Object.keys(PACERS).map((contender) => ({ label: `${count} x ${contender}`, count, contender })),
);

export async function run({ url, redis, count, contender }) {
  const { onCall, figures } = recorder(count);
  await PACERS[contender]({ url, count, rows: ROWS_EACH, onCall });
  return { ...(await figures()), connections: (await info(redis, 'connected_clients')) - 1 };
}
