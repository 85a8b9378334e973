// Writes schemas/ from the built action definitions. `npm run schemas` builds first.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { format, resolveConfig } from 'prettier';

const load = createRequire(import.meta.url);
const { generateSchema } = load('../dist/src/plugin/schema.js');

for (const action of load('../dist/src/registry.js').ACTIONS) {
  const filepath = `schemas/${action.id}.schema.json`;
  const options = { ...(await resolveConfig(filepath)), filepath };
  writeFileSync(filepath, await format(JSON.stringify(generateSchema(action)), options));
}
