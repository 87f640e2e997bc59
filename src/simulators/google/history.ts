/** Every state that each load balancer has been in, so that a gap of a millisecond is found as surely as a long one. */
import { isDeepStrictEqual } from "node:util";

export interface LoadBalancer {
  /** The certificates on its proxy. */
  certificates: readonly string[];
  /** The domains for which HTTPS works. */
  served: readonly string[];
  /** Why GKE cannot follow the Ingress. The proxy then stays as it was. */
  problem?: string | undefined;
}

export interface Moment extends LoadBalancer {
  at: number;
}

const KEPT = 10_000;

/** An Ingress is named `namespace/name`. */
export class History {
  readonly #moments = new Map<string, Moment[]>();

  record(ingress: string, state: LoadBalancer): void {
    const moments = this.#moments.get(ingress) ?? [];
    const last = moments.at(-1);
    if (last && isDeepStrictEqual(last, { ...state, at: last.at })) return;
    if (moments.push({ ...state, at: Date.now() }) > KEPT) moments.shift();
    this.#moments.set(ingress, moments);
  }

  /** Oldest first. */
  of(ingress: string): readonly Moment[] {
    return this.#moments.get(ingress) ?? [];
  }

  now(ingress: string): LoadBalancer {
    return this.of(ingress).at(-1) ?? { certificates: [], served: [] };
  }

  /** The moments without HTTPS for a domain, since it first had it. Throws if it never had, which is no success. */
  gaps(ingress: string, domain: string): Moment[] {
    const moments = this.of(ingress);
    const first = moments.findIndex(({ served }) => served.includes(domain));
    if (first < 0) throw new Error(`Ingress ${ingress} has never served ${domain}.`);
    return moments.slice(first).filter(({ served }) => !served.includes(domain));
  }

  problems(ingress: string): string[] {
    return [...new Set(this.of(ingress).flatMap(({ problem }) => problem ?? []))];
  }
}
