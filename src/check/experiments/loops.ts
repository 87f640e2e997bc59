/** Finds the field behind writes that went on after a batch of fields had been created. */

import { inCase } from "../lab/case.js";
import type { Task } from "../lab/pool.js";
import { halves } from "../lists.js";
import { stateOf } from "./fresh.js";
import { confirmLoop, goesOnWriting } from "./rest.js";
import { placeOfStep, type Run, type Step, taskAt } from "./run.js";

function narrow(run: Run, batch: Step[], blamed: Set<string>): Task {
  const { lab, pool } = run;
  const first = batch[0] as Step;
  return taskAt(run, batch.length === 1 ? placeOfStep(first) : { experiment: "quiet at rest" }, async () => {
    if (batch.length === 1) {
      if (blamed.has(first.field.name)) return;
      blamed.add(first.field.name);
      if (!(await confirmLoop(run, first.after.state, placeOfStep(first)))) blamed.delete(first.field.name);
      return;
    }
    const goesOn = await inCase(lab, async (one) => {
      await one.apply(stateOf(batch));
      return goesOnWriting(run, one);
    });
    if (goesOn) pool.add(...halves(batch).map((half) => narrow(run, half, blamed)));
  });
}

export function loopTasks(run: Run, batches: readonly Step[][]): Task[] {
  const blamed = new Set<string>();
  return batches.flatMap(halves).map((half) => narrow(run, half, blamed));
}
