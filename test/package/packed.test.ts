import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../package.json';
import { spawnProgram } from '../support/process';
import { HEAVY_TEST_MS } from '../support/wait';
import { workbookOf } from '../support/workbook';
import { installPacked } from './pack';

jest.setTimeout(HEAVY_TEST_MS);

let project: string;
let installed: string;

beforeAll(() => {
  ({ project, installed } = installPacked());
});

const node = (...args: string[]) => spawnProgram(process.execPath, args, { cwd: project }).exited;

describe('the packed package', () => {
  test('carries the builder page, the schemas and the reference pages', () => {
    expect(readdirSync(installed, { recursive: true })).toEqual(
      expect.arrayContaining([
        'dist/page/index.html',
        'schemas/rate_limiter.schema.json',
        'action-detail/rate_limiter.txt',
      ]),
    );
  });

  test('gives the same names to import as to require', async () => {
    const list =
      'console.log(Object.keys(rowgate).filter((name) => !/^(default|__esModule|module.exports)$/.test(name)).sort().join())';
    const required = await node('-e', `const rowgate = require('rowgate'); ${list}`);
    const imported = await node('--input-type=module', '-e', `import * as rowgate from 'rowgate'; ${list}`);
    expect(required.stdout).toContain('createRateLimiter');
    expect(imported).toEqual(required);
  });

  test('starts nothing and loads no web server when it is imported', async () => {
    const { stdout } = await node(
      '-e',
      `require('rowgate');
       const servers = Object.keys(require.cache).filter((file) => file.includes('fastify'));
       const running = process.getActiveResourcesInfo().filter((kind) => /Timeout|Immediate|TCP|Connect|AddrInfo|Process/.test(kind));
       console.log(JSON.stringify({ running, servers }));`,
    );
    expect(JSON.parse(stdout)).toEqual({ running: [], servers: [] });
  });

  test('has types for ES modules and for CommonJS', async () => {
    const source = `
      import { createRateLimiter, RetryLater } from 'rowgate';
      const limiter = createRateLimiter({
        connection: 'redis://127.0.0.1:6379',
        onRelease: ({ released_at }) => Promise.reject(new RetryLater(released_at.length)),
      });
      // @ts-expect-error A row needs its id.
      void limiter.submit('crm', [{}]);`;
    const files = ['use.mts', 'use.cts'];
    for (const file of files) writeFileSync(join(project, file), source);
    const flags = ['--noEmit', '--strict', '--module', 'node16', '--target', 'es2022', '--types', 'node'];
    const result = await node(require.resolve('typescript/bin/tsc'), ...flags, ...files);
    expect(result).toMatchObject({ code: 0, stdout: '' });
  });

  test('reads a workbook, and loads the libraries for that only then', async () => {
    writeFileSync(join(project, 'rows.csv'), 'zip\n01234\n');
    const rows = [['zip'], [{ stored: '1234', format: '00000' }]];
    writeFileSync(join(project, 'rows.xlsx'), await workbookOf({ name: 'One', rows }));
    const { stdout } = await node(
      '-e',
      `const { readRows } = require(${JSON.stringify(join(installed, 'dist/src/files/read-rows.js'))});
       const isLoaded = () => Object.keys(require.cache).some((path) => /zip\\.js|numfmt|htmlparser2/.test(path));
       (async () => {
         for (const name of ['rows.csv', 'rows.xlsx'])
           for await (const { values } of readRows(fs.createReadStream(name), name)) console.log(values.zip, isLoaded());
       })();`,
    );
    expect(stdout).toBe('01234 false\n01234 true\n');
  });

  test('has no script that runs on installing it', () => {
    expect(Object.keys(manifest.scripts).filter((name) => /^(pre|post)?install$/.test(name))).toEqual([]);
  });
});
