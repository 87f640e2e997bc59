import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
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

test.skipIf(process.platform !== "linux")("no thread of a command does anything after SIGSTOP", async () => {
  const file = join(folderOf(), "work");
  writeFileSync(file, "");
  const work = `for (;;) require("node:fs").appendFileSync(${JSON.stringify(file)}, ".")`;
  const script = `for (let i = 0; i < 4; i++) new worker_threads.Worker(${JSON.stringify(work)}, { eval: true })`;
  const child = spawnGuarded(process.execPath, ["-e", script], { env });
  onTestFinished(async () => void (await child.stop()));
  const done = () => statSync(file).size;
  let doneAtStop = 0;
  for (let round = 0; round < 30; round++) {
    await expect.poll(done, { interval: 1 }).toBeGreaterThan(doneAtStop);
    child.signal("SIGSTOP");
    doneAtStop = done();
    await expect.poll(() => membersOf(child.pid).join("\n"), { interval: 1 }).toMatch(/\d +T/);
    expect(done()).toBe(doneAtStop);
    child.signal("SIGCONT");
  }
  await child.stop();
  child.signal("SIGSTOP");
});
