/** One row is put right or added by hand, and nobody else is sent again. */
import { button, expectText, field, openWorkflow, postTo, region, sheetRow } from './browser';
import { startDestination } from '../support/destination';
import { ANA, BO, CY, dialog, MISTYPED, openPeople } from './people';

test('a failed row is edited in its dialog, and only that one is sent', async () => {
  const { page, destination, received, runAll } = await openPeople([ANA, MISTYPED, CY], { unique: 'email' });
  await runAll();
  await button(page, 'Open row 2').click();
  await button(page, 'Edit').click();
  const form = dialog(page, 'Edit row 2');
  await expectText(form, 'no such mailbox');

  await field(form, 'email').fill('bo.example.test');
  await button(form, 'Save and retry').click();
  await expectText(form.getByRole('alert'), 'an email address');
  expect(await field(form, 'email').getAttribute('aria-invalid')).toBe('true');
  await field(form, 'email').fill(ANA.email);
  await button(form, 'Save and retry').click();
  await expectText(form.getByRole('alert'), /taken|already/);

  await field(form, 'email').fill(BO.email);
  await button(form, 'Save and retry').click();
  await expectText(region(page, 'HTTP API Call'), 'Done');
  expect(received()).toEqual([ANA, MISTYPED, CY, BO]);
  // A destination that heeds the key would otherwise answer with its earlier refusal.
  expect(new Set(destination.calls.map(({ headers }) => headers['idempotency-key'])).size).toBe(4);
});

test('Enter saves and sends nothing, values keep their kind, and another tab’s edit stays', async () => {
  const destination = await startDestination();
  const columns = ['n', 'zip', 'note', ...['amount', 'tags'].map((name) => ({ name, type: 'json' }))];
  const row = { n: 'r1', zip: '01234', note: 'two\nlines', amount: 5, tags: ['a'] };
  const { sheet, page } = await openWorkflow({ columns, steps: [postTo(destination.url)] }, [row]);
  await button(page, 'Open row 1').click();
  await button(page, 'Edit').click();
  await field(page, 'zip').fill('10115');
  await sheet.patch(`/rows/${(await sheet.rows())[0].row_id}`, { inputs: { n: 'elsewhere' } });
  await field(page, 'note').fill('three\nshort\nlines');
  await field(page, 'amount').fill('7.5');
  await field(page, 'tags').fill('["a", "b"');
  await page.keyboard.press('Enter');
  await expectText(page.getByRole('alert'), 'not valid JSON');
  await field(page, 'tags').fill('["a", "b"]');
  await page.keyboard.press('Enter');
  await button(page, 'Run this row').waitFor();

  const [{ inputs, row_status }] = await sheet.rows();
  expect(inputs).toEqual({ n: 'elsewhere', zip: '10115', note: 'three\nshort\nlines', amount: 7.5, tags: ['a', 'b'] });
  expect([row_status, destination.calls]).toEqual(['pending', []]);
});

test('a row that was sent takes an edit, and goes again only after a question', async () => {
  const { page, destination, received, runAll } = await openPeople([ANA]);
  await runAll();
  await expectText(sheetRow(page, 1), 'ok: true');
  await button(page, 'Open row 1').click();
  await button(page, 'Edit').click();
  await expectText(dialog(page, 'Edit row 1'), /has been sent, and saving sends nothing.*Cancel Save$/);
  await field(page, 'name').fill('Anna');
  await button(page, 'Save').click();
  await button(page, 'Run again').click();
  expect(received()).toEqual([ANA]);
  await button(page, 'Run 1 row again').click();
  await destination.received(2);
  expect(received()).toEqual([ANA, { ...ANA, name: 'Anna' }]);
});

test('a row that a filter ended is mended and sent', async () => {
  const destination = await startDestination();
  const run_if = { conditions: [{ conditions: [{ variable: '{{input.n}}', operator: 'is', values: ['right'] }] }] };
  const spec = { columns: ['n'], steps: [{ ...postTo(destination.url), run_if }] };
  const { page } = await openWorkflow(spec, [{ n: 'rihgt' }]);
  await button(page, 'Run all (1)').click();
  await expectText(sheetRow(page, 1), 'Skipped');
  await button(page, 'Open row 1').click();
  await button(page, 'Edit').click();
  await field(page, 'n').fill('right');
  await button(page, 'Save and run').click();
  await expectText(region(page, 'HTTP API Call'), 'Done');
  expect(destination.calls.map(({ body }) => body)).toEqual(['{"n":"right"}']);
});

test('a single row is added once though a reply is lost, and then runs alone', async () => {
  const { page, people, received } = await openPeople([ANA]);
  await page.route('**/rows', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, 'Add a row').click();
  await field(page, 'name').fill(BO.name);
  await field(page, 'email').fill(BO.email);
  await button(page, 'Add row').click();
  await expectText(page.getByRole('alert'), 'does not answer');
  await button(page, 'Add row').click();
  await button(dialog(page, 'Row 2'), 'Run this row').click();
  await expectText(region(page, 'HTTP API Call'), 'Done');
  expect([await people(), received()]).toEqual([[ANA, BO], [BO]]);
});

test('a phone number that is spaced differently is a duplicate, and its row is named', async () => {
  const columns = [{ name: 'phone', type: 'string', unique: true }];
  const { sheet, page } = await openWorkflow({ columns, steps: [] }, [{ phone: '+1 555 010 0001' }]);
  await button(page, 'Add a row').click();
  await field(page, 'phone').fill('+15550100001');
  await button(page, 'Add row').click();
  await expectText(page.getByRole('alert'), 'Row 1 has this phone already.');
  expect(await sheet.rows()).toHaveLength(1);
});
