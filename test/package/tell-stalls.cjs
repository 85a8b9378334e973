// Loaded into the demo before its program. It says, among the demo's own lines, when the machine held the process up.
const STALL_MS = 200;

let lastTickAt = performance.now();
setInterval(() => {
  if (performance.now() - lastTickAt > STALL_MS) console.log('(stalled)');
  lastTickAt = performance.now();
}, 10).unref();
