// Reads one rows file as `rowgate run` does, and prints what that took. The time includes loading the code for workbooks.
import { createReadStream, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const { readBatches } = createRequire(import.meta.url)('../../dist/src/files/read-rows.js');

/** On Linux, `maxRSS` can start from the size of the parent process. */
function peakKb() {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS;
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
}

const path = process.argv[2];
const [start, cpuAtStart] = [performance.now(), process.cpuUsage()];
let count = 0;
let last;
for await (const rows of readBatches(createReadStream(path), path)) {
  count += rows.length;
  last = rows.at(-1) ?? last;
}
const { user, system } = process.cpuUsage(cpuAtStart);
const figures = { ms: performance.now() - start, cpuMs: (user + system) / 1000, peakKb: peakKb() };
console.log(JSON.stringify({ count, last: Object.values(last.values).join(), ...figures }));
