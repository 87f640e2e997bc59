import { defineConfig } from "vitest/config";

/** Apart from `npm test`, because these tests are slow and need the npm registry. */
export default defineConfig({
  test: { include: ["test/package/*.slow.ts"], globalSetup: ["test/support/global-setup.ts"], testTimeout: 900_000 },
});
