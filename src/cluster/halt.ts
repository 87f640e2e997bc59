import { threadsOf } from "./threads.js";

const HALT_TIMEOUT_MS = 30_000;
const STOPPED_OR_DEAD = /[TtZX]/;

/**
 * Blocks until every thread of a process that was sent SIGSTOP has halted. Linux hands the signal to one thread, and
 * the others run on until that one gets a core: on a busy machine, long enough to serve a request.
 */
export function blockUntilHalted(pid: number): void {
  const deadline = Date.now() + HALT_TIMEOUT_MS;
  const never = new Int32Array(new SharedArrayBuffer(4));
  while (!threadsOf(pid).every(({ state }) => STOPPED_OR_DEAD.test(state))) {
    if (Date.now() > deadline) {
      throw new Error(`Process ${pid} has not halted ${HALT_TIMEOUT_MS / 1000} s after SIGSTOP. Is its disk stuck?`);
    }
    Atomics.wait(never, 0, 0, 1);
  }
}
