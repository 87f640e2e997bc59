/** The REST face of an account: credentials, the version header, the rate limit, paths and paging. */
import { type RateLimit, rollingLimit } from "../rate-limit.js";
import type { Call, Reply } from "../server.js";
import type { Account, Stored } from "./account.js";
import { NgrokError } from "./errors.js";

export interface ApiOptions {
  apiKey: string;
  /** Default: ngrok's 120 a minute. `false`: none. */
  rateLimit?: RateLimit | false | undefined;
  /** The most that a page holds. Default: 100. */
  pageSize?: number | undefined;
  /** How long a new resource stays out of listings. Default: no time. */
  listLagMs?: number | undefined;
}

interface Collection<T extends Stored = Stored> {
  all(): readonly T[];
  create(body: unknown): T;
  update(item: T, body: unknown): T;
  delete(item: T): void;
}

function collectionsOf(account: Account): Map<string, Collection> {
  const collections: Record<string, Collection> = {
    reserved_domains: {
      all: () => account.domains,
      create: account.reserveDomain.bind(account),
      update: account.updateDomain.bind(account),
      delete: account.deleteDomain.bind(account),
    },
    endpoints: {
      all: () => account.endpoints,
      create: account.createEndpoint.bind(account),
      update: account.updateEndpoint.bind(account),
      delete: account.deleteEndpoint.bind(account),
    },
    credentials: {
      all: () => account.credentials,
      create: account.createCredential.bind(account),
      update: account.updateCredential.bind(account),
      delete: account.deleteCredential.bind(account),
    },
  };
  return new Map(Object.entries(collections));
}

export function restApi(account: Account, options: ApiOptions): (call: Call) => Reply {
  const { apiKey, rateLimit = { requests: 120, perMs: 60_000 }, pageSize = 100, listLagMs = 0 } = options;
  const hasRoom = rateLimit ? rollingLimit(rateLimit) : () => true;
  const collections = collectionsOf(account);

  function admit({ headers }: Call): void {
    if (!headers.authorization) throw new NgrokError(401, 200, "The API needs an Authorization header.");
    if (headers.authorization !== `Bearer ${apiKey}`) throw new NgrokError(403, 203, "The API key is not valid.");
    if (headers["ngrok-version"] !== "2") throw new NgrokError(400, 218, "The header Ngrok-Version must be 2.");
    if (!hasRoom()) throw new NgrokError(429, 226, "The account has made too many API requests.");
  }

  function page(collection: Collection, { searchParams }: URL, uri: string) {
    const limit = Math.min(Number(searchParams.get("limit")) || pageSize, pageSize);
    const before = searchParams.get("before_id");
    const rest = collection
      .all()
      .filter(({ id, created_at }) => (!before || id < before) && Date.parse(created_at) + listLagMs <= Date.now());
    const items = rest.slice(-limit).reverse();
    return { items, next: rest.length > limit ? `${uri}?before_id=${items.at(-1)?.id}&limit=${limit}` : null };
  }

  function answer(call: Call): Reply {
    admit(call);
    const { method, url, body } = call;
    const [name = "", id, ...extra] = url.pathname.split("/").slice(1);
    const collection = collections.get(name);
    const uri = `${url.origin}/${name}`;
    // An authtoken shows only in the reply that creates it.
    const shown = (item: Stored) => ({
      ...item,
      uri: `${uri}/${item.id}`,
      ...("token" in item && method !== "POST" && { token: null }),
    });
    if (collection && id === undefined) {
      if (method === "POST") return { status: 201, body: shown(collection.create(body)) };
      if (method === "GET") {
        const { items, next } = page(collection, url, uri);
        return { status: 200, body: { [name]: items.map(shown), uri, next_page_uri: next } };
      }
    }
    const item = extra.length === 0 ? collection?.all().find((each) => each.id === id) : undefined;
    if (!collection || !item)
      return { status: 404, body: { status_code: 404, msg: "Resource not found", details: {} } };
    if (method === "GET") return { status: 200, body: shown(item) };
    if (method === "PATCH") return { status: 200, body: shown(collection.update(item, body)) };
    if (method !== "DELETE") return { status: 405 };
    collection.delete(item);
    return { status: 204 };
  }

  return (call) => {
    try {
      return answer(call);
    } catch (error) {
      if (error instanceof NgrokError) return error.reply;
      throw error;
    }
  };
}
