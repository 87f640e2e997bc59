import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** The live members of these process groups. A zombie is not one: in a container nobody may be there to reap it. */
export function membersOf(...groups: (number | undefined)[]): string[] {
  return execFileSync("ps", ["-A", "-o", "pgid=,stat=,comm="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => {
      const [group, state] = line.trim().split(/\s+/);
      return groups.includes(Number(group)) && !state?.startsWith("Z");
    });
}

/** A folder, for the length of the test, with these shell scripts in it. */
export function folderOf(scripts: Record<string, string> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), "cluster-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, body] of Object.entries(scripts)) {
    writeFileSync(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  }
  return folder;
}
