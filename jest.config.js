module.exports = {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // The run on Valkey leaves out the tests for which the store makes no difference.
  testPathIgnorePatterns: process.env.TEST_REDIS_SERVER ? ['<rootDir>/test/(page|package)/'] : [],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  globalSetup: '<rootDir>/test/support/global-setup.ts',
  globalTeardown: '<rootDir>/test/support/global-teardown.ts',
  setupFilesAfterEnv: ['<rootDir>/test/support/hooks.ts'],
  testTimeout: 30_000,
  // Pacing tests watch real timers, so they do not compete with each other for a core.
  maxWorkers: 1,
};
