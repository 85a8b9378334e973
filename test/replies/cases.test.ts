import { frozenChain } from '../http/support';
import { callStep, limiterStep, numberedRows } from '../support/server';
import cases from './cases.json';

const GAP_MS = 250;

// The replies are made up, after the shapes that providers document. Each answers a POST behind a limiter of 4 a second.
test.each<any>(cases)('$name: $verdict', async ({ status, headers, body, text = '', verdict, hold_s, words = '' }) => {
  const { sheet, destination, settled, now } = await frozenChain(
    () => ({ status, headers, body: body ?? text }),
    (url) => [limiterStep({ requests: '4', per: 'second' }), callStep(url)],
  );
  await sheet.addRows(numberedRows(1));
  const limiter = await settled();
  const isOver = verdict === 'complete' || verdict === 'fail';
  const cell = (await (isOver ? sheet.finished() : sheet.rows()))[0].cells.http_api_call_1;

  expect(destination.calls).toHaveLength(1);
  expect([limiter.paused, limiter.waiting]).toEqual([verdict === 'pause', isOver ? 0 : 1]);
  if (verdict === 'complete')
    expect(cell).toEqual({ status: 'complete', outputs: expect.objectContaining(body), attempts: 1 });
  if (verdict === 'fail') expect(cell).toMatchObject({ status: 'failed', error: expect.stringContaining(words) });
  if (verdict === 'slow_down') expect(Date.parse(limiter.held_until) - now()).toBe(hold_s * 1000);
  if (verdict === 'retry') {
    expect([cell.attempts, limiter.held_until]).toEqual([1, null]);
    expect(Date.parse(limiter.next_release_at) - now()).toBeLessThan(2 * GAP_MS);
  }
});
