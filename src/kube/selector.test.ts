import { expect, test } from "vitest";
import { matchesSelector } from "./selector.js";

test.each([
  ["team=shop", true],
  ["team == shop", true],
  ["team=bank", false],
  ["team!=bank,absent!=x", true],
  ["team in (bank, shop),!legacy", true],
  ["team notin (bank,shop)", false],
  ["main,tier", true],
  ["absent", false],
  ["!team", false],
  ["constructor", false],
  ["main=", true],
])("%s gives %s", (selector, matches) => {
  expect(matchesSelector(selector, { team: "shop", tier: "3", main: "" })).toBe(matches);
});
