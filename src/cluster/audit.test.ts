import { appendFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { AuditReader } from "./audit.js";
import { guardedFolder } from "./guard.js";

function emptyLog() {
  const folder = guardedFolder(join(tmpdir(), "audit-test-"));
  onTestFinished(folder.remove);
  const path = join(folder.path, "audit.log");
  writeFileSync(path, "");
  return { log: new AuditReader(path), append: (data: string | Uint8Array) => appendFileSync(path, data) };
}

function line(auditID: string, stage = "ResponseComplete"): string {
  const event = { kind: "Event", apiVersion: "audit.k8s.io/v1", auditID, stage, verb: "get", user: { username: "é" } };
  return `${JSON.stringify(event)}\n`;
}

test("a line counts once it is whole, wherever the reads cut it", () => {
  const { log, append } = emptyLog();
  for (const byte of Buffer.from(line("a"))) {
    expect(log.mark()).toBe(0);
    append(Uint8Array.of(byte));
  }
  expect(log.entries()).toMatchObject([{ id: "a", user: "é" }]);
});

test("a watch counts once, and a line cut short by a kill does not hide the next", () => {
  const { log, append } = emptyLog();
  append(line("watch", "ResponseStarted") + line("cut").slice(0, 60) + line("next") + line("watch"));
  expect(log.entries().map(({ id }) => id)).toEqual(["watch", "next"]);
});

test("marks outlast a drain, and one whose entries are gone is refused", () => {
  const { log, append } = emptyLog();
  append(line("a"));
  expect(log.drain()).toMatchObject([{ id: "a" }]);
  const since = log.mark();
  append(line("b"));
  expect(log.entries({ since })).toMatchObject([{ id: "b" }]);
  expect(() => log.entries({ since: 0 })).toThrow(/drain/);
});
