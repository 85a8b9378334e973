// Node 20 runs no TypeScript, so this compiles the chaos run and its destination, and starts the run.
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

// As deep as test/support, whose paths then still hold.
const outdir = path('../../dist/chaos');
buildSync({
  entryPoints: [path('main.ts'), path('destination.ts')],
  outdir,
  bundle: true,
  platform: 'node',
  packages: 'external',
});
await import(`${outdir}/main.js`);
