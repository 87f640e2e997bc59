import { Command } from "commander";
import { expect, test } from "vitest";
import { address, count, duration, logLevel, namespacesIn, selector, withGoBooleans } from "./flags.js";
import { addRunFlags } from "./run-flags.js";

test("an address is read as Go reads it, and 0 turns the listener off", () => {
  expect([":8080", "127.0.0.1:0", "[::1]:443", "0"].map(address)).toEqual([
    { host: undefined, port: 8080 },
    { host: "127.0.0.1", port: 0 },
    { host: "::1", port: 443 },
    false,
  ]);
  for (const wrong of ["8080", ":65536", "::1:80", "[x]:80", "http://a:1"]) expect(() => address(wrong)).toThrow();
});

test("counts and durations are positive, and short enough for a timer", () => {
  expect([count("16"), duration("1m30s")]).toEqual([16, 90_000]);
  for (const wrong of ["0", "-1", "1.5", "1e3", ""]) expect(() => count(wrong)).toThrow();
  for (const wrong of ["0", "30", "-1s", "600h"]) expect(() => duration(wrong)).toThrow();
});

test("zap's levels and verbosities are understood", () => {
  expect(["INFO", "0", "3", "panic"].map(logLevel)).toEqual(["info", "info", "debug", "fatal"]);
  expect(() => logLevel("loud")).toThrow();
});

test("namespaces may be repeated or joined by commas, and an empty one never means all", () => {
  expect(namespacesIn(["b, a", "b"], "--namespace")).toEqual(["a", "b"]);
  expect(namespacesIn(undefined, "--namespace")).toBeUndefined();
  for (const wrong of ["", "a,", "A", "a/b"]) expect(() => namespacesIn([wrong], "--namespace")).toThrow();
});

test("label selectors are checked before they are used", () => {
  const good = ["a", "!a", "a=", "a.io/b==c", "a != b, c", "a in (b, c),d notin (e)"];
  expect(good.map(selector)).toEqual(good);
  for (const wrong of ["", "a=b,", "a=b c", "a in b", "=b", "a=b&c=d"]) expect(() => selector(wrong)).toThrow();
});

test("Go's --flag=value works for switches, and touches nothing else", () => {
  const program = new Command();
  addRunFlags(program.command("run"));
  const args = ["run", "--metrics-secure=false", "--leader-elect=True", "--cluster-id=1", "--", "--observe=false"];
  expect(withGoBooleans(args, program)).toEqual(["run", "--no-metrics-secure", "--leader-elect", ...args.slice(3)]);
});
