import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../package.json';
import { tempDir } from '../support/cleanup';
import { spawnProgram } from '../support/process';
import { HEAVY_TEST_MS } from '../support/wait';
import { installPacked } from './pack';

jest.setTimeout(HEAVY_TEST_MS);

/** What the API saw in each of the demo's runs. */
const runsIn = (stdout: string) =>
  [...stdout.matchAll(/\n\n.*\n((?:\(stalled\)\n)*) +(\d+) calls, (\d+) refused with 429, .*; (\d+) of \d+/g)].map(
    ([, stalls, calls, refused, delivered]) => ({
      hasStalled: stalls !== '',
      calls: +calls,
      refused: +refused,
      delivered: +delivered,
    }),
  );

/**
 * The demo's API shares a process with the limiter. It can date a call only if it reads it within a quarter of a second,
 * so after a longer stall it may refuse one that came on time. Nothing else excuses a refusal.
 */
function expectEachRowOnce(run: ReturnType<typeof runsIn>[number], rows: number) {
  const refused = run.hasStalled ? run.refused : 0;
  expect(run).toMatchObject({ calls: rows + refused, refused, delivered: rows });
}

test('the packed demo shows refusals without the limiter and none with it, and leaves no file', async () => {
  const cli = join(installPacked().installed, manifest.bin.rowgate);
  const folder = tempDir();
  const args = ['--require', join(__dirname, 'tell-stalls.cjs'), cli, 'demo'];
  const exit = await spawnProgram(process.execPath, args, { cwd: folder, env: { TMPDIR: folder } }).exited;

  // With the whole result here, a failure shows what the demo said.
  expect({ ...exit, runs: runsIn(exit.stdout) }).toMatchObject({ runs: [{}, {}, {}, {}] });
  const [unlimited, limited, apart, shared] = runsIn(exit.stdout);
  expect(unlimited.refused).toBeGreaterThan(0);
  expectEachRowOnce(limited, 30);
  expect(apart.refused).toBeGreaterThan(0);
  expectEachRowOnce(shared, 24);
  const failure = { code: 1, stderr: expect.stringContaining('with no refusal') };
  expect(exit).toMatchObject(limited.refused + shared.refused === 0 ? { code: 0, stderr: '' } : failure);

  const figure = (pattern: RegExp) => Number(pattern.exec(exit.stdout)![1]);
  expect(exit.stdout).toMatch(/lead30@example.com +\d{4}-\d\d-\d\dT[\d:.]{12}Z/);
  expect(figure(/smallest gap: (\d+) ms/)).toBeGreaterThanOrEqual(1000 / figure(/"requests":"(\d+)","per":"second"/));
  expect(readdirSync(folder)).toEqual([]);
});
