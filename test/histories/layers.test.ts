import { expect, test } from "vitest";
import { ChildModel, type Mode } from "./layers.js";

/** A child on which someone set 7, taken over by a parent that sets 1. */
function displaced(mode: Mode): ChildModel {
  const model = new ChildModel({ replicas: { claimed: true, default: 0 } }, { replicas: 7 });
  model.parentChanged({ life: 1, mode, wanted: { replicas: 1 } });
  return model;
}

test.for<[Mode, number]>([
  ["layered", 7],
  ["keep", 1],
  ["exclusive", 0],
])("once the parent drops a field, the model has one outcome for %s", ([mode, replicas]) => {
  const model = displaced(mode);
  model.caughtUp();
  model.parentChanged({ life: 1, mode, wanted: {} });
  expect(model.final()).toEqual([{ replicas }]);
  expect(model.observe({})).toBe(false);
});

test("a hand edit that races with the parent may come back, and one that is seen to follow it may not", () => {
  const outcomes = (isSeen: boolean) => {
    const model = displaced("layered");
    if (isSeen) model.observe({ replicas: 1 });
    model.edited("replicas", 8);
    model.parentChanged({ life: 1, wanted: {} });
    return model.final().map((values) => values?.replicas);
  };
  expect([outcomes(false).sort(), outcomes(true)]).toEqual([[7, 8], [7]]);
});
