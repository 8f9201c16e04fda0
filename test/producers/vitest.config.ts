import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/producers/*.producer.ts'],
    globalSetup: ['test/producers/global-setup.ts'],
    // This limit only ends a test that hangs. A first run also fetches some 300 MB of jars.
    testTimeout: 900_000,
    maxWorkers: 1,
  },
});
