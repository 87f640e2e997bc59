import { mkdirSync, rmSync, statSync } from "node:fs";
import { utimes } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const TOUCH_MS = 2000;
const STALE_MS = 20_000;
const RETRY_MS = 200;

/**
 * Runs `work` while holding the folder `path` against other processes. A holder that was killed stops touching it
 * and loses it, and so may one that was only suspended: the lock saves work, and must not be what keeps it correct.
 */
export async function withLock(path: string, onWait: () => void, work: () => Promise<void>): Promise<void> {
  for (let attempt = 0; !take(path); attempt++) {
    if (attempt === 0) onWait();
    await sleep(RETRY_MS);
  }
  const toucher = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), TOUCH_MS);
  try {
    await work();
  } finally {
    clearInterval(toucher);
    rmSync(path, { recursive: true, force: true });
  }
}

function take(path: string): boolean {
  const held = statSync(path, { throwIfNoEntry: false });
  if (held && Date.now() - held.mtimeMs > STALE_MS) rmSync(path, { recursive: true, force: true });
  try {
    mkdirSync(path);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}
