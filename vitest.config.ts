import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (file: string) => fileURLToPath(new URL(`src/${file}`, import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^throughline$/, replacement: source("index.ts") },
      { find: /^throughline\/testing$/, replacement: source("testing.ts") },
    ],
  },
  test: {
    include: ["src/**/*.test.ts", "test/**/*.test.ts"],
    // Most files under test/ start a control plane of their own, and spend much of their time waiting on it.
    maxWorkers: 3,
    globalSetup: ["test/support/global-setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 45_000, interval: 50 } },
  },
});
