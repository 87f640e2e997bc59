import { readdirSync, readFileSync } from "node:fs";

const HALT_TIMEOUT_MS = 30_000;
const STOPPED_OR_DEAD = /[TtZX]/;

/**
 * Blocks until every thread of a process that was sent SIGSTOP has halted. Linux hands the signal to one thread, and
 * the others run on until that one gets a core: on a busy machine, long enough to serve a request.
 */
export function blockUntilHalted(pid: number): void {
  const deadline = Date.now() + HALT_TIMEOUT_MS;
  const never = new Int32Array(new SharedArrayBuffer(4));
  while (!threadStates(pid).every((state) => STOPPED_OR_DEAD.test(state))) {
    if (Date.now() > deadline) {
      throw new Error(`Process ${pid} has not halted ${HALT_TIMEOUT_MS / 1000} s after SIGSTOP. Is its disk stuck?`);
    }
    Atomics.wait(never, 0, 0, 1);
  }
}

/** Empty if the process is gone, or the system has no /proc. */
function threadStates(pid: number): string[] {
  const folder = `/proc/${pid}/task`;
  return (unlessGone(() => readdirSync(folder)) ?? []).flatMap((thread) => {
    const stat = unlessGone(() => readFileSync(`${folder}/${thread}/stat`, "utf8"));
    // The state follows the command's name, which is in parentheses and may hold some itself.
    return stat ? [stat.charAt(stat.lastIndexOf(")") + 2)] : [];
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
