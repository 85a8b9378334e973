// Compiles the source into dist/, with the Lua scripts beside the modules that read them, and bundles the page.
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buildSync } from 'esbuild';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [tsc, '--noCheck'], { stdio: 'inherit' });
for (const folder of ['actions', 'src']) {
  cpSync(folder, `dist/${folder}`, {
    recursive: true,
    filter: (path) => path.endsWith('.lua') || statSync(path).isDirectory(),
  });
}

buildSync({
  entryPoints: ['index.html', 'logo.svg', 'main.tsx', 'styles.css'].map((name) => `src/page/${name}`),
  outdir: 'dist/page',
  loader: { '.html': 'copy', '.svg': 'copy' },
  alias: { 'csv-parse': 'csv-parse/browser/esm', 'csv-stringify/sync': 'csv-stringify/browser/esm/sync' },
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  logLevel: 'warning',
});
