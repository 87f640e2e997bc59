import { readdirSync, readFileSync } from "node:fs";

export interface Thread {
  /** The kernel's letter: R is running or waiting for a core, T is stopped. */
  readonly state: string;
  /** The processes that it started. Not every kernel lists them. */
  children(): number[];
}

/** Empty if the process is gone, or the system has no `/proc`. */
export function threadsOf(pid: number): Thread[] {
  const folder = `/proc/${pid}/task`;
  return (unlessGone(() => readdirSync(folder)) ?? []).flatMap((id) => {
    const read = (name: string): string => unlessGone(() => readFileSync(`${folder}/${id}/${name}`, "utf8")) ?? "";
    const stat = read("stat");
    if (!stat) return [];
    return {
      // The state follows the command's name, which is in parentheses and may hold some itself.
      state: stat.charAt(stat.lastIndexOf(")") + 2),
      children: () => read("children").split(" ").filter(Boolean).map(Number),
    };
  });
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ESRCH") return undefined;
    throw error;
  }
}
