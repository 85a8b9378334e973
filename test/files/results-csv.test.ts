import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { BYTE_ORDER_MARK, ResultsCsv } from '../../src/files/results-csv';
import { workbookOf } from '../support/workbook';
import { outcomeOf, valuesOf } from './read';

function write(inputNames: string[], rows: any[]) {
  const views = rows.map((row) => ({ row_status: 'complete', inputs: {}, cells: {}, ...row }));
  const csv = new ResultsCsv(inputNames, ['call']);
  csv.measure(views);
  return csv.header() + csv.lines(views);
}

const replied = (outputs: object) => ({ cells: { call: { status: 'complete', outputs } } });

test('a line holds the inputs, the row status, and the status, outputs and error of each step', () => {
  const csv = write(
    ['zip', 'constructor'],
    [
      { inputs: { zip: '01234' }, row_status: 'has_failures', cells: { call: { status: 'failed', error: 'No, 404' } } },
      { inputs: { zip: 'a\nb' }, ...replied({ status: 'new', ok: false, user: { id: 1 } }) },
      { cells: { call: { status: 'condition_not_met', reason: 'Dropped' } } },
    ],
  );
  expect(csv).toBe(
    'zip,constructor,row_status,call.status,call.outputs.status,call.outputs.ok,call.outputs.user,call.error\n' +
      '01234,,has_failures,failed,,,,"No, 404"\n' +
      '"a\nb",,complete,complete,new,false,"{""id"":1}",\n' +
      ',,complete,condition_not_met,,,,Dropped\n',
  );
});

test.each(['=1+1', '+1+1', '-1+1', '@SUM(A1)', '\t=1', '\r=1'])('%j stays text wherever it comes from', (formula) => {
  const [header, line] = parse(write([formula], [{ inputs: { [formula]: formula }, ...replied({ a: formula }) }]));
  expect([header[0], line[0], line[3]]).toEqual(Array(3).fill(`'${formula}`));
});

test('a value with a semicolon is quoted, and a negative number stays a number', () => {
  expect(write(['a', 'b', 'c'], [{ inputs: { a: 'x;=1+1', b: -5, c: '-12.50' } }])).toContain('\n"x;=1+1",-5,-12.50,');
});

test('an input named like a result column is told apart from it', () => {
  expect(write(['row_status'], [])).toBe('input.row_status,row_status,call.status,call.error\n');
  expect(write(['input.row_status', 'row_status'], [])).toMatch(/^input.row_status,input.input.row_status,row_status,/);
});

test('outputs past the hundredth name share one column', () => {
  const rows = Array.from({ length: 150 }, (_, index) => replied({ [`id${index}`]: index }));
  const lines = parse<any>(write([], rows), { columns: true });
  expect(Object.keys(lines[0])).toHaveLength(104);
  expect(lines[99]['call.outputs.id99']).toBe('99');
  expect(lines[149]['call.other_outputs']).toBe('{"id149":149}');
});

test('a results file reads back as the values that went in', async () => {
  const text = fc.string({ unit: fc.constantFrom(...`'=+-@1.,; "é\t\r\n`, 'Total'), maxLength: 4 });
  const inputs = fc.record({ '-a': text, 'Row Status': text }, { noNullPrototype: true });
  await fc.assert(
    fc.asyncProperty(fc.array(inputs, { minLength: 1 }), async (sent) => {
      const rows = sent.map((inputs) => ({ inputs, ...replied({ id: 1, ID: 2 }) }));
      expect(await valuesOf(BYTE_ORDER_MARK + write(['-a', 'Row Status'], rows))).toEqual(sent);
    }),
    { seed: 5, numRuns: 300 },
  );
});

describe('a file of results that is read again', () => {
  const inputs = { name: 'Ada', row_status: 'vip', 'order.status': 'complete', 'order.error': 'none' };
  const row = { row_id: 'r1', row_status: 'complete', created_at: '2026-01-31', inputs, ...replied({ id: 7 }) };
  const csv = write(Object.keys(inputs), [row]);

  test.each([
    ['CSV', () => csv, '"row_status", "call.status", "call.outputs.id" and 1 more'],
    ['a workbook', () => workbookOf({ name: 'One', rows: parse(csv) }), '"call.status"'],
    ['JSON Lines', () => JSON.stringify(row), '"row_id"'],
  ])('as %s gives only the inputs, and says so', async (_, make, named) => {
    expect(await outcomeOf(await make())).toEqual({ values: [inputs], notices: [expect.stringContaining(named)] });
  });

  test('keeps the columns and rows that were added to it', async () => {
    const added =
      'name,row_status,call.status,note,call.error,pay.status,pay.error\nAda,complete,complete,hi,,due,\nBo,,,,,,\n';
    expect((await outcomeOf(added)).values).toEqual([
      { name: 'Ada', note: 'hi', 'pay.status': 'due', 'pay.error': '' },
      { name: 'Bo', note: '', 'pay.status': '', 'pay.error': '' },
    ]);
  });

  test('keeps a result that a step reads', async () => {
    const usedInputs = new Set(['call_outputs_id', 'row_status', 'cells']);
    expect((await outcomeOf(csv, { usedInputs })).values).toEqual([{ ...inputs, 'call.outputs.id': '7' }]);
    expect((await outcomeOf(JSON.stringify(row), { usedInputs })).values).toEqual([row]);
  });

  test('gives the inputs of a row that lacks a column with a name such as created_at', async () => {
    const dated = { ...inputs, created_at: '2020-05-01' };
    const lines = [row, { ...row, inputs: dated }].map((one) => JSON.stringify(one)).join('\n');
    expect((await outcomeOf(lines, { usedInputs: new Set(['name', 'created_at']) })).values).toEqual([inputs, dated]);
  });

  test.each([
    'name,row_status\nAda,complete\n',
    'name,row_status,order.status\nAda,pending,failed\n',
    'name,row_status,order.status,order.error\nAda,active,failed,late\n',
    'name,row_status,order.status,order.error\nAda,complete,shipped,\n',
    'name,call.status,call.error\nAda,failed,late\n',
  ])('is not mistaken for %j, whose own columns have such names', async (content) => {
    expect(await outcomeOf(content)).toEqual({ values: parse(content, { columns: true }), notices: [] });
  });
});
