import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startDestination } from '../support/destination';
import { spawnProgram } from '../support/process';
import { startRedis } from '../support/redis';

const page = readFileSync(join(__dirname, '../../docs/library.md'), 'utf8');
const examples = [...page.matchAll(/```js\n([^]*?)```\n\n```text\n([^]*?)```/g)].map((match) => ({
  heading: page
    .slice(0, match.index)
    .match(/^## .*/gm)
    ?.at(-1),
  code: match[1],
  output: match[2],
}));

test('every block of docs/library.md is an example or its output', () => {
  expect(page.match(/^```\w/gm)).toHaveLength(examples.length * 2);
});

test.each(examples)('the example under "$heading" prints what the page shows, and ends', async ({ code, output }) => {
  const redis = await startRedis(['--appendonly', 'yes']);
  const crm = await startDestination((call, index) => {
    if (index === 0) return { status: 429, headers: { 'retry-after': '0.2' } };
    return call.json.email.endsWith('@') ? { status: 422, body: 'Not an address' } : {};
  });
  // Inside the checkout, the package can import itself by name.
  const options = { cwd: __dirname, env: { REDIS_URL: redis.url, CRM_URL: crm.url, FORCE_COLOR: undefined } };
  const exit = await spawnProgram(process.execPath, ['--input-type=module', '-e', code], options).exited;

  expect(exit).toMatchObject({ code: 0, stdout: output, stderr: '' });
});
