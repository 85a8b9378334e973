// Compiles the source into dist/, with the Lua scripts beside the modules that read them.
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [tsc, '--noCheck'], { stdio: 'inherit' });
for (const folder of ['actions', 'src']) {
  cpSync(folder, `dist/${folder}`, {
    recursive: true,
    filter: (path) => path.endsWith('.lua') || statSync(path).isDirectory(),
  });
}
