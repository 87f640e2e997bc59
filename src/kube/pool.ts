import type { OutgoingHttpHeaders } from "node:http";
import type { TLSSocket } from "node:tls";
import type { Connection, Credentials } from "./api.js";
import { dial } from "./dial.js";
import { TransportError } from "./errors.js";
import type { Exchange, Link } from "./exchange.js";
import { Http1Link } from "./http1-link.js";
import { Http2Link, type Liveness } from "./http2-link.js";

export interface PoolOptions extends Liveness {
  connectTimeoutMs: number;
}

/** Links to one server. It opens another whenever all are full, so an exchange never waits behind others. */
export class Pool {
  readonly #links = new Set<Link>();
  #opening: Promise<void> | undefined;
  #credentials: Credentials = {};
  #closed = false;

  constructor(
    private readonly connection: Connection,
    private readonly options: PoolOptions,
  ) {}

  send(exchange: Exchange, headers: OutgoingHttpHeaders, credentials: Credentials): void {
    // A client certificate is bound to its connection.
    if (credentials.cert !== this.#credentials.cert) for (const link of this.#links) link.retire();
    this.#credentials = credentials;
    this.#dispatch(exchange, headers);
  }

  close(): void {
    this.#closed = true;
    for (const link of this.#links) link.destroy();
  }

  #dispatch(exchange: Exchange, headers: OutgoingHttpHeaders): void {
    if (exchange.settled) return;
    try {
      if (this.#closed) throw new TransportError("The client was closed.");
      for (const link of this.#links) {
        if (!link.hasRoom) continue;
        exchange.request.beforeSend?.();
        link.send(exchange, headers);
        return;
      }
    } catch (error) {
      exchange.fail(error);
      return;
    }
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    this.#opening.then(
      () => this.#dispatch(exchange, headers),
      (error: unknown) => exchange.fail(error),
    );
  }

  async #open(): Promise<void> {
    const credentials = this.#credentials;
    const open = (...protocols: string[]) =>
      dial(this.connection, credentials, protocols, this.options.connectTimeoutMs);
    const socket = await open("h2", "http/1.1");
    if (this.#closed || credentials.cert !== this.#credentials.cert) {
      socket.destroy();
      return;
    }
    const { origin, host } = new URL(this.connection.server);
    if ((socket as TLSSocket).alpnProtocol !== "h2") {
      this.#links.add(new Http1Link(host, socket, () => open("http/1.1")));
      return;
    }
    const link = new Http2Link(origin, socket, this.options, (closed) => this.#links.delete(closed));
    this.#links.add(link);
    await link.ready;
  }
}
