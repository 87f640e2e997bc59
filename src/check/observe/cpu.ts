import { threadsOf } from "../../cluster/threads.js";

/**
 * Whether a process or one that it started is computing, or waiting for a core. Making a key takes seconds on a busy
 * machine, with no request to show for it. Always false where there is no `/proc`.
 */
export function isComputing(pid: number): boolean {
  try {
    return threadsOf(pid).some((thread) => thread.state === "R" || thread.children().some(isComputing));
  } catch {
    return false;
  }
}
