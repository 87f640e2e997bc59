import { createHash } from "node:crypto";

/** The first hex digits of a digest of `parts`. Names are made of it, so it must never change. */
export function shortHash(parts: readonly unknown[], length: number): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, length);
}
