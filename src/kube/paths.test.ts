import fc from "fast-check";
import { expect, test } from "vitest";
import { InvalidNameError } from "./errors.js";
import { segment } from "./paths.js";

test.each(["", ".", "..", "a/b", "../secrets", "%2e%2e", "\ud800"])("the name %j is refused", (name) => {
  expect(() => segment(name, "name")).toThrow(InvalidNameError);
});

test("any other name stays one segment of the path", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary-ascii", minLength: 1 }), (name) => {
      fc.pre(!/[/%]|^\.\.?$/.test(name));
      const { pathname } = new URL(`https://host/a/${segment(name, "name")}`);
      expect(pathname.split("/").map(decodeURIComponent)).toEqual(["", "a", name]);
    }),
  );
});
