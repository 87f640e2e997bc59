import { sleep } from "../kube/backoff.js";

/** Lets requests to one service through at its allowed rate. Reads go first, so that a burst of writes cannot blind us. */
export class Budget {
  readonly #sentAt: number[] = [];
  readonly #waiting = { read: [] as (() => void)[], write: [] as (() => void)[] };
  /** A listing that waits until then keeps reads to half the budget, however short the poll interval is. */
  mayListAt = 0;
  #pausedUntil = 0;
  #draining = false;

  constructor(
    private readonly limit: { requests: number; perMs: number } | undefined,
    private readonly signal: AbortSignal,
  ) {}

  /** The service said that we are too fast. */
  pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, Date.now() + ms);
  }

  async spend(request: "read" | "write"): Promise<void> {
    if (request === "read" && this.limit) {
      const { requests, perMs } = this.limit;
      // A little is saved up while idle, so that a listing that someone waits for need not.
      this.mayListAt = Math.max(this.mayListAt, Date.now() - perMs / 4) + (2 * perMs) / requests;
    }
    await new Promise<void>((resolve) => {
      this.#waiting[request].push(resolve);
      void this.#drain();
    });
    this.signal.throwIfAborted();
  }

  #waitMs(): number {
    const { limit } = this;
    const freeAt = limit && this.#sentAt.length >= limit.requests ? (this.#sentAt[0] as number) + limit.perMs : 0;
    return Math.max(freeAt, this.#pausedUntil) - Date.now();
  }

  /** Only requests inside the window can hold up another, so a generous limit costs no memory. */
  #noteSent(): void {
    if (!this.limit) return;
    const now = Date.now();
    this.#sentAt.push(now);
    while (this.#sentAt.length > this.limit.requests || (this.#sentAt[0] ?? now) < now - this.limit.perMs)
      this.#sentAt.shift();
  }

  async #drain(): Promise<void> {
    if (this.#draining) return;
    this.#draining = true;
    const { read, write } = this.#waiting;
    while (read.length + write.length > 0) {
      while (this.#waitMs() > 0 && !this.signal.aborted) await sleep(this.#waitMs(), this.signal);
      this.#noteSent();
      (read.shift() ?? write.shift())?.();
    }
    this.#draining = false;
  }
}
