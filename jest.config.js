const { availableParallelism } = require('node:os');

/**
 * `npm test` leaves these out, and `npm run test:all` runs them too. A test is slow if it needs a program other than
 * Redis, or its file takes over 25 s or so. It goes in one of these folders, or in a file with `.slow.` in its name.
 */
const SLOW = String.raw`/test/(chaos|cli|faults|migration|package|page)/|\.slow\.[^/]*$`;

/** Tests that judge what real timers did: the times of arrivals, or whether a lease ran out. */
const TIMED = String.raw`/test/faults/|\.timed\.[^/]*$`;

const allBut = (pattern) => `^(?!.*(${pattern}))`;

/** What each value of TEST_SUITE leaves out. */
const LEFT_OUT = { all: [], quick: [SLOW], slow: [allBut(SLOW)] };
const leftOut = LEFT_OUT[process.env.TEST_SUITE ?? 'all'];
if (!leftOut) throw new Error(`TEST_SUITE must be one of: ${Object.keys(LEFT_OUT).join(', ')}.`);
// The run on Valkey leaves out the tests for which the store makes no difference.
if (process.env.TEST_REDIS_SERVER) leftOut.push('<rootDir>/test/(page|package)/');

const common = {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  // TypeScript wants `import()` to name the built file, and tests run the source.
  moduleNameMapper: { '^\\./(run/run|status/status|status/pause|workbook/read-workbook)\\.js$': './$1' },
  setupFilesAfterEnv: ['<rootDir>/test/support/hooks.ts'],
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  globalTeardown: '<rootDir>/test/support/global-teardown.ts',
};

module.exports = {
  // Jest finishes with one runner before it starts the next, so the two kinds never compete for a core.
  projects: [
    { ...common, displayName: 'untimed', testPathIgnorePatterns: [...leftOut, TIMED] },
    {
      ...common,
      displayName: 'timed',
      testPathIgnorePatterns: [...leftOut, allBut(TIMED)],
      runner: '<rootDir>/test/support/timed-runner.cjs',
    },
  ],
  testTimeout: 30_000,
  // Most tests wait for Redis or a child process, so a core serves two.
  maxWorkers: Math.min(2 * availableParallelism(), 12),
};
