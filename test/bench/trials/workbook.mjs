// Reading a workbook, beside the same table as CSV. Each file is read by a new process, so that its peak memory is its own.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const HEADER = ['name', 'email', 'company', 'city', 'zip', 'phone', 'amount', 'joined'];
const FIRST_DAY = { ms: Date.UTC(2020, 0, 1), stored: 43_831 };

export const cases = [10_000, 100_000].flatMap((rows) =>
  ['csv', 'xlsx'].map((format) => ({ label: `${rows.toLocaleString('en')} rows, ${format}`, rows, format })),
);

/** Each value as CSV spells it, and as a workbook stores it if that differs. */
function valuesOf(n) {
  const [zip, days] = [(n * 7) % 100_000, n % 2000];
  const joined = new Date(FIRST_DAY.ms + days * 86_400_000).toISOString().slice(0, 10);
  return [
    [`Person ${n}`],
    [`person${n}@example.com`],
    [`Company ${n % 5000}`],
    [`City ${n % 200}`],
    [String(zip).padStart(5, '0'), { stored: zip, format: '00000' }],
    [15_550_000_000 + n],
    [n / 100],
    [joined, { stored: FIRST_DAY.stored + days, format: 14 }],
  ];
}

/** With the tests' own writer. */
function workbookOf(rows, folder) {
  const outfile = join(folder, 'writer.cjs');
  buildSync({
    entryPoints: [here('../../support/workbook.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    logLevel: 'error',
  });
  return createRequire(import.meta.url)(outfile).workbookOf({ name: 'People', rows });
}

export async function run({ rows, format, isShort }) {
  const folder = mkdtempSync(join(tmpdir(), 'rowgate-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  const table = Array.from({ length: isShort ? rows / 10 : rows }, (_, n) => valuesOf(n));
  const lines = table.map((values) => values.map(([text]) => text).join());
  const path = join(folder, `rows.${format}`);
  const stored = () => [HEADER, ...table.map((values) => values.map((forms) => forms.at(-1)))];
  writeFileSync(path, format === 'csv' ? [HEADER.join(), ...lines].join('\n') : await workbookOf(stored(), folder));

  const read = JSON.parse(execFileSync(process.execPath, [here('../read-file.mjs'), path]));
  if (read.count !== lines.length || read.last !== lines.at(-1)) throw new Error(`Misread: ${JSON.stringify(read)}`);
  return {
    'file, MB': statSync(path).size / 2 ** 20,
    'read, s': read.ms / 1000,
    'CPU, s': read.cpuMs / 1000,
    'peak memory, MB': read.peakKb / 1024,
  };
}
