// Loaded into a child process before its program: see timings.ts.
Object.assign(require('../../dist/src/timing/timings.js').TIMINGS, JSON.parse(process.env.TEST_TIMINGS));
