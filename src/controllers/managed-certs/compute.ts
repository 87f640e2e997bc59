/** The five calls to Compute Engine's REST API that we need. Google's generated clients unpack to 75 MB and more. */
import { setTimeout as sleep } from "node:timers/promises";
import { OutsideError, type ServiceTools, z } from "../../index.js";
import { type Credentials, credentialsFor } from "./credentials.js";
import { GoogleError, hasStatus, refusalOf } from "./failures.js";
import type { GoogleSettings } from "./settings.js";

const certificate = z.object({
  name: z.string(),
  description: z.string().optional(),
  expireTime: z.string().optional(),
  managed: z
    .object({
      domains: z.array(z.string()).default([]),
      status: z.string().optional(),
      domainStatus: z.record(z.string(), z.string()).default({}),
    })
    .optional(),
});

const page = z.object({ items: z.array(certificate).default([]), nextPageToken: z.string().optional() });

const operation = z.object({
  name: z.string(),
  status: z.string(),
  httpErrorStatusCode: z.number().optional(),
  error: z
    .object({ errors: z.array(z.object({ code: z.string().default(""), message: z.string().optional() })).default([]) })
    .optional(),
});

export type ApiCertificate = z.output<typeof certificate>;
type Operation = z.output<typeof operation>;

interface Call {
  method?: "POST" | "DELETE";
  query?: Record<string, string>;
  body?: object;
}

const OPERATION_PATIENCE_MS = 120_000;

const pathOf = (name: string): string => `sslCertificates/${encodeURIComponent(name)}`;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export class Compute {
  readonly #endpoint: string;
  readonly #credentials: Credentials;
  readonly #tools: ServiceTools;

  constructor(settings: GoogleSettings, tools: ServiceTools) {
    this.#endpoint = settings.CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE;
    this.#credentials = credentialsFor(settings, (secret) => tools.conceal(secret));
    this.#tools = tools;
  }

  async list(): Promise<ApiCertificate[]> {
    const found = new Map<string, ApiCertificate>();
    const tokens = new Set<string>();
    let query = {};
    for (;;) {
      const { items, nextPageToken } = await this.#call(page, "sslCertificates", { query });
      for (const item of items) found.set(item.name, item);
      if (!nextPageToken) return [...found.values()];
      if (tokens.has(nextPageToken)) throw new OutsideError("transient", "Google's list of certificates has no end.");
      tokens.add(nextPageToken);
      query = { pageToken: nextPageToken };
    }
  }

  get(name: string): Promise<ApiCertificate> {
    return this.#call(certificate, pathOf(name));
  }

  async insert(name: string, description: string, domains: readonly string[], requestId: string): Promise<void> {
    const body = { name, description, type: "MANAGED", managed: { domains } };
    await this.#finish(await this.#call(operation, "sslCertificates", { method: "POST", query: { requestId }, body }));
  }

  /** It carries no request id: a repeat is harmless, and a replay of an earlier refusal would not be. */
  async delete(name: string): Promise<void> {
    try {
      await this.#finish(await this.#call(operation, pathOf(name), { method: "DELETE" }));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }

  /** Polls, since `operations.wait` may hold a request for two minutes. */
  async #finish(started: Operation): Promise<void> {
    const deadline = Date.now() + OPERATION_PATIENCE_MS;
    let current = started;
    for (let pause = 50; current.status !== "DONE"; pause = Math.min(pause * 2, 2000)) {
      if (Date.now() > deadline) throw new OutsideError("transient", `Operation ${started.name} is still running.`);
      await sleep(pause);
      current = await this.#call(operation, `operations/${encodeURIComponent(started.name)}`).catch((cause: Error) => {
        // The write was accepted, so whatever stops us from looking must not read as its refusal.
        throw new OutsideError("transient", `Cannot follow operation ${started.name}: ${cause.message}`, { cause });
      });
    }
    if (!current.error) return;
    const { errors } = current.error;
    throw new GoogleError({
      status: current.httpErrorStatusCode ?? 500,
      codes: errors.map(({ code }) => code),
      message: errors.map(({ code, message }) => message ?? code).join(" ") || `Operation ${started.name} failed.`,
    });
  }

  async #send(path: string, { method, query, body }: Call): Promise<Response> {
    const { project, headers } = await this.#credentials.login();
    const url = new URL(`projects/${encodeURIComponent(project)}/global/${path}`, this.#endpoint);
    url.search = new URLSearchParams(query).toString();
    return this.#tools.fetch(url, {
      method: method ?? "GET",
      headers: { ...headers, ...(body && { "content-type": "application/json" }) },
      body: body && JSON.stringify(body),
      redirect: "error",
    });
  }

  async #call<T>(reply: z.ZodType<T>, path: string, call: Call = {}): Promise<T> {
    let response = await this.#send(path, call);
    if (response.status === 401 && this.#credentials.forget()) {
      await response.body?.cancel();
      response = await this.#send(path, call);
    }
    const body = parsed(await response.text());
    if (!response.ok) throw new GoogleError(refusalOf(response, body));
    const result = reply.safeParse(body);
    if (result.success) return result.data;
    // Taking this for an empty list would detach every certificate.
    throw new OutsideError("transient", `The reply to ${call.method ?? "GET"} ${path} is not the Compute API's.`);
  }
}
