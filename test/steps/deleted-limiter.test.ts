import { startDestination } from '../support/destination';
import { callStep, limiterStep, N_COLUMN, numberedRows, startTestServer } from '../support/server';

test('a row on its way to a limiter that is deleted meanwhile goes on, and is counted once', async () => {
  // The row's first call is open while the limiter goes, so its trip still has the old chain.
  const destination = await startDestination(async (_, index) => void (index === 0 && (await sheet.steps[1].delete())));
  const { api } = await startTestServer();
  const steps = [callStep(destination.url), limiterStep({ requests: '1' }), callStep(destination.url)];
  const sheet = await api.build({ columns: [N_COLUMN], steps });
  await sheet.addRows(numberedRows(1));

  expect(await sheet.finished()).toMatchObject([{ row_status: 'complete' }]);
  expect(await sheet.get('/summary')).toMatchObject({ total_count: 1, rows: { running: 0, complete: 1 } });
  expect(destination.calls).toHaveLength(2);
});
