import { expect, test } from "vitest";
import { Backoff, sleep } from "./backoff.js";

test("delays double up to the cap, and start again after a reset", () => {
  const backoff = new Backoff({ initialMs: 100, maxMs: 500 });
  for (const ceiling of [100, 200, 400, 500, 500])
    expect(backoff.next()).toSatisfy((ms) => ms >= ceiling / 2 && ms <= ceiling);
  backoff.reset();
  expect(backoff.next()).toBeLessThanOrEqual(100);
});

test("an abort ends a sleep without an error", async () => {
  await expect(sleep(3_600_000, AbortSignal.timeout(1))).resolves.toBeUndefined();
});
