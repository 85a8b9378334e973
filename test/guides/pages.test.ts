import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DOCS, followGuide, readGuide } from './guide';

const JOBS = readdirSync(join(DOCS, 'guides')).map((name) => name.replace('.md', ''));
const squeezed = (json: string) => json.replace(/\s+/g, ' ').trim();

describe.each(JOBS)('the guide %s', (job) => {
  test('quotes its workflow file', () => {
    const workflow = squeezed(readFileSync(join(DOCS, 'examples', job, 'workflow.json'), 'utf8'));
    const { excerpts } = readGuide(job);
    expect(excerpts).not.toEqual([]);
    for (const excerpt of excerpts) expect(workflow).toContain(squeezed(excerpt));
  });

  test('has a test that follows it', () => {
    expect(existsSync(join(__dirname, `${job}.test.ts`))).toBe(true);
  });

  test('passes a dry run with no warning about its steps', async () => {
    const { run, api } = await followGuide(job, () => {});
    const { code, stdout, stderr } = await run('--dry-run');
    expect(code).toBe(0);
    expect(stdout + stderr).not.toMatch(/Warning: Step|Notice|would fail/);
    expect(api.calls).toEqual([]);
  });
});
