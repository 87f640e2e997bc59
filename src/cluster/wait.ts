import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../kube/errors.js";
import { describeExit, type GuardedProcess } from "./guard.js";

export interface WaitOptions {
  /** Completes "Waiting for …". */
  what: string;
  timeoutMs: number;
  /** The wait fails as soon as one of these ends, and a timeout shows the output of the first. */
  needs?: Record<string, GuardedProcess>;
}

const POLL_MS = 50;

/** Polls until `check` holds. A throw counts as "not yet", and the last one is named if time runs out. */
export async function waitFor(
  check: () => Promise<boolean>,
  { what, timeoutMs, needs = {} }: WaitOptions,
): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  let lastError = "";
  do {
    for (const [name, child] of Object.entries(needs)) {
      if (child.exit)
        throw new Error(`Waiting for ${what}: ${name} ${describeExit(child.exit)}. It said:\n${child.tail()}`);
    }
    try {
      if (await check()) return;
    } catch (error) {
      lastError = `\nLast answer: ${messageOf(error)}`;
    }
    await sleep(POLL_MS);
  } while (Date.now() < deadline);
  const output = Object.values(needs)[0]?.tail() ?? "";
  throw new Error(
    `Waiting for ${what}: gave up after ${timeoutMs / 1000} s. On a slow machine, raise KUBEBUILDER_CONTROLPLANE_START_TIMEOUT.${lastError}\n${output}`.trimEnd(),
  );
}
