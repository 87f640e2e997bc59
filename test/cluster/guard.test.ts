import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { spawnGuarded } from "../../src/cluster/guard.js";
import { folderOf, membersOf } from "./support.js";

const env = { PATH: process.env.PATH };

test("arguments stay text, the environment is only what was given, and output is kept", async () => {
  const logFile = join(folderOf(), "log");
  const script = 'echo "$1 $GIVEN [$HOME]" >&2; exit 3';
  const child = spawnGuarded("sh", ["-c", script, "-", "$(echo no); 'x'"], { env: { ...env, GIVEN: "yes" }, logFile });
  expect(await child.exited).toEqual({ code: 3, signal: null });
  expect(child.tail()).toBe("$(echo no); 'x' yes []");
  expect(readFileSync(logFile, "utf8")).toBe(`${child.tail()}\n`);
});

test.each([
  ["no-such-command", undefined, /no-such-command.*not found/],
  ["true", "/no/such/folder", /Cannot run true in \/no\/such\/folder/],
])("%s in %s cannot be run, and says why", async (command, cwd, reason) => {
  const child = spawnGuarded(command, [], { env, cwd });
  expect((await child.exited).code).toBe(127);
  expect(child.tail()).toMatch(reason);
});

test.each([
  ["obeys", "trap 'exit 0' TERM", 60_000, { code: 0, signal: null }],
  ["ignores", "trap '' TERM", 100, { code: null, signal: "SIGKILL" }],
])("stopping a command that %s SIGTERM also ends what it started", async (_, trap, graceMs, exit) => {
  const child = spawnGuarded("sh", ["-c", `${trap}; sleep 600 & echo up; wait`], { env });
  await expect.poll(() => child.tail()).toBe("up");
  expect(membersOf(child.pid).length).toBeGreaterThan(1);
  expect(await child.stop(graceMs)).toEqual(exit);
  await expect.poll(() => membersOf(child.pid)).toEqual([]);
});
