/** One Google Cloud project's certificates and HTTPS proxies, and how certificates come to be issued. */
import { EventEmitter } from "node:events";

export type DomainFailure =
  "FAILED_NOT_VISIBLE" | "FAILED_CAA_CHECKING" | "FAILED_CAA_FORBIDDEN" | "FAILED_RATE_LIMITED";

export interface Certificate {
  id: string;
  name: string;
  description: string | undefined;
  createdAt: number;
  /** Absent for a certificate that someone uploaded. */
  managed?: { domains: string[]; status: string; domainStatus: Record<string, string> } | undefined;
  issuedAt?: number;
  /** Issued, and known to the load balancers, which comes later. */
  usable: boolean;
}

export interface Seed {
  name: string;
  description?: string | undefined;
  /** Without them it is a self-managed certificate. */
  domains?: readonly string[] | undefined;
  /** It is active and usable from the start. */
  issued?: boolean;
}

export interface Pace {
  /** How long a certificate must be on a proxy before it is issued, or fails. Default: 1,000. */
  provisionMs: number;
  /** From `ACTIVE` until load balancers serve it. Default: 300. */
  propagationMs: number;
}

/** `reason` is how a direct error spells it. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

export const PROXY_LIMIT = 15;

export class Project extends EventEmitter<{ change: [] }> {
  readonly certificates = new Map<string, Certificate>();
  /** Each proxy's certificates, by name. */
  readonly proxies = new Map<string, readonly string[]>();
  readonly #broken = new Map<string, { failure: DomainFailure; permanent: boolean }>();
  readonly #provisioning = new Map<Certificate, NodeJS.Timeout>();
  readonly #timers = new Set<NodeJS.Timeout>();
  #stopped = false;
  #ids = 7_000_000_000_000_000_000n;

  constructor(
    readonly name: string,
    readonly pace: Pace,
    public quota: number,
  ) {
    super();
  }

  nextId(): string {
    return String(++this.#ids);
  }

  pathOf(collection: string, name: string): string {
    return `projects/${this.name}/global/${collection}/${name}`;
  }

  notFound(collection: string, name: string): Refusal {
    return new Refusal(404, "notFound", `The resource '${this.pathOf(collection, name)}' was not found`);
  }

  get(name: string): Certificate {
    const certificate = this.certificates.get(name);
    if (!certificate) throw this.notFound("sslCertificates", name);
    return certificate;
  }

  assertFree(name: string): void {
    if (!this.certificates.has(name)) return;
    throw new Refusal(409, "alreadyExists", `The resource '${this.pathOf("sslCertificates", name)}' already exists`);
  }

  assertDeletable(name: string): void {
    const proxy = this.#proxyOf(this.get(name));
    if (proxy === undefined) return;
    const [used, user] = [this.pathOf("sslCertificates", name), this.pathOf("targetHttpsProxies", proxy)];
    const message = `The ssl_certificate resource '${used}' is already being used by '${user}'`;
    throw new Refusal(400, "resourceInUseByAnotherResource", message);
  }

  insert({ name, description, domains, issued = false }: Seed): void {
    this.assertFree(name);
    if (this.certificates.size >= this.quota) {
      throw new Refusal(403, "quotaExceeded", `Quota 'SSL_CERTIFICATES' exceeded. Limit: ${this.quota}.0 globally.`);
    }
    const status = issued ? "ACTIVE" : "PROVISIONING";
    const domainStatus = Object.fromEntries((domains ?? []).map((domain) => [domain, status]));
    this.certificates.set(name, {
      id: this.nextId(),
      name,
      description,
      createdAt: Date.now(),
      managed: domains && { domains: [...domains], status, domainStatus },
      usable: issued,
      ...(issued && { issuedAt: Date.now() }),
    });
    this.#changed();
  }

  delete(name: string): void {
    this.assertDeletable(name);
    this.certificates.delete(name);
    this.#changed();
  }

  /** An empty list removes the proxy. */
  setProxy(proxy: string, names: readonly string[]): void {
    for (const name of names) this.get(name);
    if (names.length > 0) this.proxies.set(proxy, names);
    else this.proxies.delete(proxy);
    this.#changed();
  }

  /** The domains for which a client of this proxy gets a valid certificate now. */
  servedBy(proxy: string): string[] {
    const usable = (this.proxies.get(proxy) ?? []).map((name) => this.get(name)).filter(({ usable }) => usable);
    return [...new Set(usable.flatMap(({ managed }) => managed?.domains ?? []))].sort();
  }

  /** Certificates for this domain fail from now on: until `mendDomain`, or each of them for good. */
  breakDomain(domain: string, failure: DomainFailure = "FAILED_NOT_VISIBLE", { permanent = false } = {}): void {
    this.#broken.set(domain, { failure, permanent });
  }

  mendDomain(domain: string): void {
    this.#broken.delete(domain);
  }

  /** The certificate goes on serving. */
  failRenewal(name: string): void {
    const { managed } = this.get(name);
    if (managed?.status !== "ACTIVE") throw new Error(`${name} is not an active managed certificate.`);
    managed.status = "RENEWAL_FAILED";
    this.#changed();
  }

  /** A timer that `stop` cancels. */
  after(delayMs: number, step: () => void): NodeJS.Timeout {
    const timer = setTimeout(() => this.#timers.delete(timer) && step(), delayMs);
    if (this.#stopped) clearTimeout(timer);
    else this.#timers.add(timer);
    return timer;
  }

  stop(): void {
    this.#stopped = true;
    for (const timer of this.#timers) clearTimeout(timer);
    this.#timers.clear();
  }

  #proxyOf({ name }: Certificate): string | undefined {
    return [...this.proxies].find(([, names]) => names.includes(name))?.[0];
  }

  #changed(): void {
    const attached = new Set([...this.proxies.values()].flat());
    for (const [certificate, timer] of this.#provisioning) {
      if (attached.has(certificate.name)) continue;
      clearTimeout(timer);
      this.#timers.delete(timer);
      this.#provisioning.delete(certificate);
    }
    for (const certificate of [...attached].map((name) => this.get(name))) {
      const pending = ["PROVISIONING", "PROVISIONING_FAILED"].includes(certificate.managed?.status ?? "");
      if (!pending || this.#provisioning.has(certificate)) continue;
      const timer = this.after(this.pace.provisionMs, () => this.#validate(certificate));
      this.#provisioning.set(certificate, timer);
    }
    this.emit("change");
  }

  #validate(certificate: Certificate): void {
    const { managed } = certificate;
    if (!managed) return;
    this.#provisioning.delete(certificate);
    const failures = managed.domains.flatMap((domain) => this.#broken.get(domain) ?? []);
    for (const domain of managed.domains) managed.domainStatus[domain] = this.#broken.get(domain)?.failure ?? "ACTIVE";
    if (failures.some(({ permanent }) => permanent)) managed.status = "PROVISIONING_FAILED_PERMANENTLY";
    else if (failures.length > 0) managed.status = "PROVISIONING_FAILED";
    else {
      managed.status = "ACTIVE";
      certificate.issuedAt = Date.now();
      this.after(this.pace.propagationMs, () => {
        certificate.usable = true;
        this.#changed();
      });
    }
    this.#changed();
  }
}
