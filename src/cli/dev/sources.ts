/** Follows the files that some modules are made of. */
import { readFileSync, statSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { sleep } from "../../kube/backoff.js";

const POLL_MS = 150;
const MODULE = /\.[cm]?[jt]s$/;
/** Read from the text rather than from a loader, so that it works on a module that does not load. */
const RELATIVE_PATH = /(?:\b(?:from|import|require)\s*\(?|\bnew URL\()\s*["'`](\.\.?(?:\/[^"'`\n]*)?)["'`]/g;

/** The files that a path may mean. Those that are missing count too: saving one can mend the module. */
function candidates(path: string): string[] {
  if (MODULE.test(path)) return [path, path.replace(/js$/, "ts")];
  return [path, ...[".ts", ".js", "/index.ts", "/index.js"].map((ending) => path + ending)];
}

function stampOf(file: string): string {
  try {
    const stats = statSync(file);
    return stats.isFile() ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "";
  } catch {
    return "";
  }
}

function pathsIn(file: string): string[] {
  if (!MODULE.test(extname(file))) return [];
  try {
    const paths = [...readFileSync(file, "utf8").matchAll(RELATIVE_PATH)];
    return paths.flatMap(([, path = ""]) => candidates(resolve(dirname(file), path)));
  } catch {
    return [];
  }
}

/**
 * Resolves with the first of the modules, or of the files that they name by relative path, to change from now on;
 * with nothing if `signal` aborts. It polls, which also sees a save by rename and one on a mounted volume.
 */
export async function nextChange(entries: readonly string[], signal: AbortSignal): Promise<string | undefined> {
  const stamps = new Map<string, string>();
  const files = new Set(entries);
  for (const file of files) {
    stamps.set(file, stampOf(file));
    for (const named of pathsIn(file)) files.add(named);
  }
  while (!signal.aborted) {
    await sleep(POLL_MS, signal);
    const changed = [...files].find((file) => stampOf(file) !== stamps.get(file));
    if (!changed) continue;
    // An editor may save in several steps.
    await sleep(POLL_MS / 3, signal);
    return changed;
  }
  return undefined;
}
