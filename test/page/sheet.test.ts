import { type Script, startDestination } from '../support/destination';
import { until } from '../support/wait';
import {
  button,
  choose,
  expectText,
  field,
  limiter,
  numbered,
  openWorkflow,
  postTo,
  region,
  sheetRow,
  startOwnServe,
} from './browser';

const FAST = { requests: '25', per: 'second' };

async function openPaced(rate: Record<string, string>, rowCount: number, script?: Script) {
  const destination = await startDestination(script);
  const spec = { columns: ['n'], steps: [limiter(rate), postTo(destination.url)] };
  return { destination, ...(await openWorkflow(spec, numbered(rowCount))) };
}

test('pause, resume and stop act on waiting rows, whose cells say what they wait for', async () => {
  const { destination, page } = await openPaced({ requests: '1', per: 'hour' }, 4);
  await button(page, 'Run all (4)').click();
  await expectText(sheetRow(page, 3), /Waiting #2 for its turn; goes at 1[45]:\d\d Queued/);

  await button(page, 'Pause').click();
  await page.getByText('Rate Limiter is paused.').waitFor();
  await expectText(sheetRow(page, 3), 'Waiting #2 for you to resume');
  await button(page, 'Resume').click();
  await expectText(sheetRow(page, 3), 'for its turn');

  await button(page, 'Stop').click();
  await expectText(region(page, 'Progress'), '1 done 3 not run');
  expect(destination.calls).toHaveLength(1);
});

test('releases are charted against the limit, and running them again asks first with the count', async () => {
  const { destination, sheet, page } = await openPaced(FAST, 40);
  await button(page, 'Run all (40)').click();
  await expectText(region(page, 'Progress'), /^40 done$/);

  const chart = page.getByRole('figure', { name: /^Releases per second/ });
  await expectText(chart, 'limit 25');
  const seconds = (await sheet.rows()).map((row) =>
    String(row.cells.rate_limiter_1.outputs!.released_at).slice(17, 19),
  );
  for (const second of new Set(seconds)) {
    const released = seconds.filter((other) => other === second).length;
    await chart.getByRole('img', { name: `:${second}: ${released} released` }).waitFor();
  }

  await choose(page, 'More', 'Run finished rows again');
  await expectText(page.getByRole('dialog'), 'Run 40 finished rows again?');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await sheet.get('/summary')).rows.complete).toBe(40);
  expect(destination.calls).toHaveLength(40);

  await choose(page, 'More', 'Run finished rows again');
  await button(page, 'Run 40 rows again').click();
  await destination.received(80);
});

test('a hold is announced with its end, and Try now ends it', async () => {
  const { page, destination } = await openPaced(FAST, 3, () => ({ status: 429, headers: { 'retry-after': '3600' } }));
  await button(page, 'Run all (3)').click();
  await expectText(page.getByRole('status'), /Rate Limiter is holding rows back.* goes on by itself at 1[34]:\d\d/);
  await expectText(sheetRow(page, 1), 'for a hold to end');

  destination.replyWith(() => {});
  await button(page, 'Try now').click();
  await expectText(sheetRow(page, 3), 'ok: true');
});

test('a limiter that pauses itself says why, and Retry failures and Resume finish the job', async () => {
  const rate = { ...FAST, max_in_flight: '1' };
  const { destination, page } = await openPaced(rate, 30, () => ({ status: 401, body: 'token expired' }));
  await button(page, 'Run all (30)').click();
  await expectText(page.getByRole('alert'), /Rate Limiter has paused itself.*401/);
  await field(page, 'Show').selectOption('Failed at HTTP API Call');
  await expectText(sheetRow(page, 1), /r1 .*Failed .*token expired/);

  destination.replyWith(() => {});
  await button(page, /Retry failures/).click();
  await button(page, 'Resume').click();
  await expectText(region(page, 'Progress'), /^30 done$/);
  await page.getByText('No row has this status now.').waitFor();
  expect(destination.calls.filter((call) => call.status === 200)).toHaveLength(30);
});

test('a long sheet draws and loads only the rows in view, and the keyboard reaches its end', async () => {
  const { page } = await openPaced(FAST, 5000);
  await expectText(sheetRow(page, 1), 'r1');
  const pagesAsked = new Set<number>();
  page.on(
    'request',
    (request) => request.url().endsWith('/rows/list') && pagesAsked.add(request.postDataJSON().page_no),
  );

  await region(page, 'Rows').press('End');
  await expectText(sheetRow(page, 5000), 'r5000');
  expect(await page.getByRole('row').count()).toBeLessThan(30);
  expect([...pagesAsked].filter((number) => number > 1 && number < 100)).toEqual([]);

  await region(page, 'Rows').press('Home');
  await expectText(sheetRow(page, 1), 'r1');
  await region(page, 'Rows').press('End');
  await expectText(sheetRow(page, 5000), 'r5000');
  await button(page, 'Open row 5,000').press('Enter');
  await expectText(page.getByRole('dialog'), '{"n":"r5000"}');
});

test('a row, all rows and the workflow are deleted only after a question', async () => {
  const { serve, sheet, page } = await openPaced(FAST, 3);
  await expectText(sheetRow(page, 2), 'r2');
  await button(page, 'Open row 2').click();
  await button(page, 'Delete').click();
  await button(page, 'Delete 1 row').click();
  await sheetRow(page, 2).waitFor({ state: 'detached' });
  await expectText(sheetRow(page, 3), 'r3');

  await choose(page, 'More', 'Delete all rows');
  await expectText(page.getByRole('dialog'), 'Delete all 2 rows?');
  expect(await sheet.rows()).toHaveLength(2);
  await button(page, 'Delete 2 rows').click();
  await page.getByText('No rows yet').waitFor();

  await choose(page, 'More', 'Delete workflow');
  await button(page, 'Delete workflow').click();
  await button(page, /Pace an API/).waitFor();
  expect(await serve.api.get('/workflows')).toEqual([]);
});

test('when the server goes away the page says so and keeps what it showed', async () => {
  const serve = await startOwnServe();
  const spec = { columns: ['n'], steps: [limiter(FAST), postTo((await startDestination()).url)] };
  const { page } = await openWorkflow(spec, numbered(3), { serve });
  await expectText(sheetRow(page, 3), 'r3');
  await serve.stop();
  await until(async () => (await page.getByRole('alert').count()) > 0, 'a notice');
  await expectText(page.getByRole('alert'), /^rowgate does not answer.*out of date\.$/);
  await expectText(sheetRow(page, 3), 'r3');
});
