export interface RateLimit {
  requests: number;
  perMs: number;
}

/** Returns a function that says whether one more request fits into the rolling window. Refused ones do not count. */
export function rollingLimit({ requests, perMs }: RateLimit, now: () => number = Date.now): () => boolean {
  let admitted: number[] = [];
  return () => {
    const time = now();
    if (admitted.length >= requests) admitted = admitted.filter((at) => at > time - perMs);
    if (admitted.length >= requests) return false;
    admitted.push(time);
    return true;
  };
}
