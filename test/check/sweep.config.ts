import { defineConfig } from "vitest/config";

/** `npm run check:sweep`: too slow for `npm test`. */
export default defineConfig({
  test: {
    include: ["test/check/*.sweep.ts"],
    fileParallelism: false,
    maxConcurrency: 2,
    testTimeout: 1_200_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 45_000 } },
    reporters: "verbose",
  },
});
