// What it costs in calls when one bad row refuses its whole batch, and has to be found by halving.
import { ANSWERS, startImport } from '../guarded/batching.mjs';

export const cases = [{ label: '100 rows a call, 1% bad', size: 100 }];

export async function run({ url, size, isShort }) {
  const rowCount = isShort ? 200 : 20_000;
  const { api, untilDone, mistakes } = await startImport({
    url,
    max: 10,
    size,
    rowCount,
    answer: ANSWERS.allOrNothing,
  });
  await untilDone();
  return {
    rows: rowCount,
    calls: api.acceptedAt.length,
    'calls for 100 rows': (100 * api.acceptedAt.length) / rowCount,
    'rows a second': (1000 * rowCount) / (performance.now() - api.acceptedAt[0]),
    '429s': api.refused,
    ...(await mistakes()),
  };
}
