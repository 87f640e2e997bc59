/** Credentials that expire: token files, certificate files and logins. */
import type { Connection, Credentials } from "./api.js";

export interface Issued {
  credentials: Credentials;
  /** When to fetch again, in milliseconds since the epoch. */
  renewAt: number;
  /** Until then the credentials are still used if new ones cannot be fetched. Default: `renewAt`. */
  usableUntil?: number;
}

/** How often files are read again. The kubelet rotates a pod's token well before it expires. */
const REREAD_MS = 60_000;

export function fromFiles(credentials: Credentials): Issued {
  return { credentials, renewAt: Date.now() + REREAD_MS, usableUntil: Number.POSITIVE_INFINITY };
}

/** Caches what `issue` returns, and runs it once at a time. The first call is made now, so that faults show early. */
export async function renewing(issue: () => Promise<Issued>): Promise<Connection["credentials"]> {
  let current = await issue();
  let pending: Promise<Credentials> | undefined;
  const usable = () => Date.now() < (current.usableUntil ?? current.renewAt);

  async function renew(): Promise<Credentials> {
    try {
      current = await issue();
    } catch (error) {
      // A file may be missing for a moment while it is swapped.
      if (!usable()) throw error;
      current = { ...current, renewAt: Date.now() + 1_000 };
    }
    return current.credentials;
  }

  return (refresh) => {
    if (!refresh && Date.now() < current.renewAt) return current.credentials;
    pending ??= renew().finally(() => {
      pending = undefined;
    });
    return pending;
  };
}
