/** Plays the users: creates parents and edits them. Each change resolves when the observer has seen it land. */
import type { KubeApi } from "../../dist/kube/api.js";
import { nameKey } from "../../dist/schema/object.js";
import { SHARDS } from "./contenders.js";
import type { Expectation, Landing, Observer } from "./observer.js";
import { CHILD_KINDS, type ChildKind, childrenOf, covers, FIELD_OF, KINDS, SITE, type SiteSpec } from "./workload.js";

/** The parents of a namespace all read its one settings ConfigMap. */
export const READERS = 1000;

export interface Parent {
  namespace: string;
  name: string;
  spec: SiteSpec;
  generation: number;
}

/** In milliseconds from the moment that the change was sent. */
export interface Timing {
  sentAt: number;
  toChildMs: number;
  toLandMs: number;
}

const specAt = (revision: number): SiteSpec => ({
  image: `registry.example/web:1.${revision}`,
  port: 1024 + (revision % 60_000),
  host: `r${revision}.example.com`,
  greeting: `Hello from revision ${revision}`,
  settings: "settings",
});

/** Runs `step` in `width` loops, until each is told that there is no more to do. */
export async function inLoops(width: number, step: () => Promise<unknown> | undefined): Promise<void> {
  const loop = async () => {
    for (let next = step(); next; next = step()) await next;
  };
  await Promise.all(Array.from({ length: width }, loop));
}

export class Editor {
  readonly #parents: Parent[];
  /** Those with no edit under way, the longest unedited first. Two edits in one could be served as one. */
  readonly #idle: Set<Parent>;
  readonly #themes = new Map<string, string>();
  #revision = 0;

  constructor(
    private readonly api: KubeApi,
    private readonly observer: Observer,
    count: number,
  ) {
    this.#parents = Array.from({ length: count }, (_, i) => ({
      namespace: `bench-${Math.floor(i / READERS)}`,
      name: `site-${i}`,
      spec: specAt(0),
      generation: 1,
    }));
    this.#idle = new Set(this.#parents);
  }

  async createAll(width: number): Promise<void> {
    for (const namespace of new Set(this.#parents.map((parent) => parent.namespace))) {
      this.#themes.set(namespace, "light");
      await this.api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
      const metadata = { namespace, name: "settings" };
      await this.api.create({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { theme: "light" } });
    }
    const remaining = this.#parents.entries();
    await inLoops(width, () => {
      const [index, parent] = remaining.next().value ?? [0];
      if (!parent) return undefined;
      const { namespace, name, spec } = parent;
      const metadata = { namespace, name, labels: { shard: String(index % SHARDS) } };
      const expectation = { id: nameKey(parent), children: this.#childrenOf(parent), generation: 1 };
      return this.#change([expectation], () => this.api.create({ ...SITE, metadata, spec }));
    });
  }

  /** A parent that nothing else edits until it is given to `edit`. `last` is the one that a restart comes to last. */
  take(which: "next" | "last" = "next"): Parent {
    const [parent] = which === "next" ? this.#idle : [...this.#idle].sort((a, b) => (nameKey(a) < nameKey(b) ? 1 : -1));
    if (!parent) throw new Error("Every parent has an edit under way: the operator cannot keep up with the rate.");
    this.#idle.delete(parent);
    return parent;
  }

  /** Changes one field, and so one child. The four kinds take turns. */
  async edit(parent = this.take()): Promise<Timing> {
    const kind = KINDS[++this.#revision % KINDS.length] as ChildKind;
    const spec = { [FIELD_OF[kind]]: specAt(this.#revision)[FIELD_OF[kind]] };
    parent.spec = { ...parent.spec, ...spec };
    const children = { [kind]: this.#childrenOf(parent)[kind] };
    const timing = await this.#change([{ id: nameKey(parent), children, generation: ++parent.generation }], () =>
      this.api.patch({ ...SITE, ...parent }, { spec }),
    );
    this.#idle.add(parent);
    return timing;
  }

  /** Changes the settings of the first namespace, and waits for all of its readers. */
  editSettings(): Promise<Timing> {
    const readers = this.#parents.slice(0, READERS);
    const { namespace } = readers[0] as Parent;
    const theme = `theme-${++this.#revision}`;
    this.#themes.set(namespace, theme);
    return this.#change(
      readers.map((parent) => ({ id: nameKey(parent), children: { ConfigMap: this.#childrenOf(parent).ConfigMap } })),
      () => this.api.patch({ apiVersion: "v1", kind: "ConfigMap", namespace, name: "settings" }, { data: { theme } }),
    );
  }

  /** Changes one child and deletes another, and waits for both to be put right. */
  async drift(): Promise<void> {
    const parent = this.#parents[0] as Parent;
    const id = nameKey(parent);
    const { Deployment, Ingress } = this.#childrenOf(parent);
    await this.#change([{ id, children: { Deployment } }], () =>
      this.api.patch({ ...CHILD_KINDS.Deployment, kind: "Deployment", ...parent }, { spec: { replicas: 9 } }),
    );
    await this.#change([{ id, children: { Ingress } }], () =>
      this.api.delete({ ...CHILD_KINDS.Ingress, kind: "Ingress", ...parent }),
    );
  }

  /** Reads the first namespace back from the server: what has landed must also have stayed. */
  async verify(): Promise<void> {
    const parents = this.#parents.slice(0, READERS);
    for (const kind of KINDS) {
      const stored = await this.api.list({ ...CHILD_KINDS[kind], kind }, { namespace: parents[0]?.namespace });
      const byName = new Map(stored.map((child) => [child.metadata.name, child]));
      for (const parent of parents) {
        const child = byName.get(parent.name);
        const isOwned = covers(child?.metadata.ownerReferences, [{ ...SITE, name: parent.name, controller: true }]);
        if (isOwned && covers(child, this.#childrenOf(parent)[kind])) continue;
        throw new Error(`${kind} ${nameKey(parent)} is not as its parent says: ${JSON.stringify(child)}`);
      }
    }
  }

  #childrenOf({ namespace, name, spec }: Parent) {
    return childrenOf(name, spec, this.#themes.get(namespace) ?? "");
  }

  async #change(expectations: Expectation[], send: () => Promise<unknown>): Promise<Timing> {
    const landing = Promise.all(expectations.map((expectation) => this.observer.expect(expectation)));
    const sentAt = performance.now();
    const [landings] = await Promise.all([landing, send()]);
    const last = (moment: keyof Landing) => Math.max(...landings.map((each) => each[moment])) - sentAt;
    return { sentAt, toChildMs: last("childAt"), toLandMs: last("landedAt") };
  }
}
