import { expect, test } from "vitest";
import { drawHistory } from "./play.js";
import { type Attempt, shrink } from "./shrink.js";
import type { Step } from "./steps.js";

const CAUSE: Step[] = [
  { do: "freeze-server", ms: 1 },
  { on: "ngrok", do: "delete", object: "cause" },
];
const { steps: noise } = drawHistory(1, { episodes: 8, killsServer: true });
const failing = { adopts: false, steps: [...noise, CAUSE[0]!, ...noise, CAUSE[1]!, ...noise] };

test("a history shrinks to the steps that matter, on their controller alone, in few tries", async () => {
  let tries = 0;
  const attempt: Attempt = async ({ steps }) => {
    tries++;
    return CAUSE.every((step) => steps.includes(step)) ? steps.indexOf(CAUSE[1]!) + 1 : undefined;
  };
  expect(await shrink(failing, attempt, () => false)).toEqual({ adopts: false, only: "ngrok", steps: CAUSE });
  expect(tries).toBeLessThan(failing.steps.length / 4);
});

test("once it is late, nothing more is tried", async () => {
  expect(
    await shrink(
      failing,
      () => expect.unreachable(),
      () => true,
    ),
  ).toBe(failing);
});
