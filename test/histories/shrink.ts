/**
 * Makes a failing history smaller. Each try costs many seconds, so the cuts that save most come first; fast-check's
 * own shrinker would spend its tries on the values of the first few steps.
 */
import { CONTROLLER_NAMES, type History, type Step } from "./steps.js";

/** How many steps were played before it failed in the same way, or `undefined` if it did not. */
export type Attempt = (history: History) => Promise<number | undefined>;

const controllerOf = (step: Step) => ("on" in step ? step.on : undefined);

/** Tries nothing more once `isLate` says so. */
export async function shrink(failing: History, attempt: Attempt, isLate: () => boolean): Promise<History> {
  let smallest = failing;
  async function stillFails(change: Partial<History>): Promise<boolean> {
    const candidate = { ...smallest, ...change };
    const reached = isLate() ? undefined : await attempt(candidate);
    if (reached !== undefined) smallest = { ...candidate, steps: candidate.steps.slice(0, reached) };
    return reached !== undefined;
  }

  // The controller that was driven last is the likeliest.
  const suspects = [...failing.steps.flatMap((step) => controllerOf(step) ?? []).reverse(), ...CONTROLLER_NAMES];
  for (const only of failing.only ? [] : new Set(suspects)) {
    const steps = failing.steps.filter((step) => (controllerOf(step) ?? only) === only);
    if (await stillFails({ only, steps })) break;
  }
  if (!smallest.steps.every(controllerOf)) await stillFails({ steps: smallest.steps.filter(controllerOf) });
  for (let size = smallest.steps.length; size > 0; size = size === 1 ? 0 : Math.ceil(size / 2)) {
    for (let at = 0; at < smallest.steps.length; ) {
      if (!(await stillFails({ steps: smallest.steps.toSpliced(at, size) }))) at += size;
    }
  }
  return smallest;
}
