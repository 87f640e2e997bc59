import { existsSync, readdirSync, readFileSync } from "node:fs";

/**
 * Whether a process or one that it started is computing, or waiting for a core. Making a key takes seconds on a busy
 * machine, with no request to show for it. Always false where there is no `/proc`.
 */
export function isComputing(pid: number): boolean {
  try {
    return readdirSync(`/proc/${pid}/task`).some((thread) => {
      const read = (name: string): string => readFileSync(`/proc/${pid}/task/${thread}/${name}`, "utf8");
      const stat = read("stat");
      if (stat[stat.lastIndexOf(")") + 2] === "R") return true;
      // Not every kernel lists children.
      if (!existsSync(`/proc/${pid}/task/${thread}/children`)) return false;
      return read("children").split(" ").filter(Boolean).map(Number).some(isComputing);
    });
  } catch {
    return false;
  }
}
