/** The objects of one kind and selection, kept up to date. They are held as JSON text, a fraction of their parsed size. */
import type { KubeApi, Selection, WatchEvent } from "../kube/api.js";
import { isApiError, KindNotServedError } from "../kube/errors.js";
import { parseJson, stringifyJson } from "../schema/json.js";
import { type KubeObject, nameKey, type TypeMeta } from "../schema/object.js";
import { type Indexer, IndexTable } from "./index-table.js";
import { reflect } from "./reflector.js";

export interface Change {
  /** Its last state, if it was deleted. */
  object: KubeObject;
  previous: KubeObject | undefined;
  deleted: boolean;
  /** It was there when the informer started. */
  initial: boolean;
}

export interface InformerListener {
  changed(change: Change): void;
  /** The kind became readable, or stopped being so. */
  availabilityChanged?(): void;
  /** A watch ended, as it does when a CRD's schema changes. */
  watchEnded?(): void;
  failed?(error: unknown): void;
}

export interface InformerOptions extends Selection {
  limit?: number;
  /** Drops what nobody will look at. It must not change its argument. */
  trim(object: KubeObject): KubeObject;
}

interface Entry {
  version: number;
  json: string;
}

/** Versions of one kind are ordered, and an etcd revision stays far below 2^53. */
export const versionOf = (object: KubeObject): number => Number(object.metadata.resourceVersion);

const parse = (entry: Entry) => parseJson(entry.json) as KubeObject;

export class Informer {
  /** Resolves once the objects are all there, or the server has said that they cannot be had. */
  readonly settled: Promise<void>;
  synced = false;
  /** Why the kind cannot be read: it is forbidden, or not served. An outage is not a reason: the cache goes on. */
  refusal: Error | undefined;

  readonly #entries = new Map<string, Entry>();
  readonly #indexes = new Map<Indexer, IndexTable>();
  /** UIDs that we deleted, until the watch says so too. Older events must not bring them back. */
  readonly #buried = new Set<string | undefined>();
  #listing: { seen: Set<string>; absorbed: Set<string> } | undefined;
  /** The watch has shown everything up to this version. */
  #position = 0;
  #settle = () => {};

  constructor(
    api: KubeApi,
    type: TypeMeta,
    private readonly options: InformerOptions,
    private readonly listener: InformerListener,
    signal: AbortSignal,
  ) {
    this.settled = new Promise((resolve) => {
      this.#settle = resolve;
      if (signal.aborted) resolve();
      signal.addEventListener("abort", () => resolve());
    });
    const { trim: _trim, ...selection } = options;
    const sink = {
      listStarted: () => {
        this.#listing = { seen: new Set(), absorbed: new Set() };
      },
      listPage: (items: KubeObject[]) => this.#listPage(items),
      listDone: (version: string) => this.#listDone(Number(version)),
      event: (event: WatchEvent) => this.#event(event),
      failed: (error: unknown) => {
        if (error instanceof KindNotServedError || isApiError(error, 403)) this.#setRefusal(error);
        listener.failed?.(error);
      },
      recovered: () => this.#setRefusal(undefined),
      watchEnded: () => listener.watchEnded?.(),
    };
    void reflect(api, type, selection, sink, signal);
  }

  /** Each call returns a fresh copy. */
  get(key: string): KubeObject | undefined {
    const entry = this.#entries.get(key);
    return entry && parse(entry);
  }

  version(key: string): number | undefined {
    return this.#entries.get(key)?.version;
  }

  keys(): IterableIterator<string> {
    return this.#entries.keys();
  }

  /** The objects whose JSON matches, without the cost of parsing the others. */
  *containing(pattern: RegExp): Iterable<KubeObject> {
    for (const entry of this.#entries.values()) if (pattern.test(entry.json)) yield parse(entry);
  }

  /** The table for an index is built when it is first asked for. */
  indexed(indexer: Indexer, value: string): KubeObject[] {
    return this.table(indexer)
      .get(value)
      .map((key) => this.get(key) as KubeObject);
  }

  table(indexer: Indexer): IndexTable {
    let table = this.#indexes.get(indexer);
    if (table) return table;
    if (this.#indexes.size >= 64)
      throw new Error("Too many indexes on one kind. Call defineIndex once, at module level.");
    table = new IndexTable(indexer);
    for (const [key, entry] of this.#entries) table.update(key, undefined, parse(entry));
    this.#indexes.set(indexer, table);
    return table;
  }

  /**
   * Shows the reply to our own request at once. Anything that the watch has shown already, or will, still wins.
   * `replaced` is the object as it was before the write, which saves parsing it again.
   */
  absorb(object: KubeObject, replaced?: KubeObject): void {
    if (versionOf(object) <= this.#position) return;
    this.#listing?.absorbed.add(nameKey(object.metadata));
    this.#putIfNewer(object, replaced);
  }

  /** Shows our own deletion at once. */
  bury(object: KubeObject): void {
    const key = nameKey(object.metadata);
    if (this.get(key)?.metadata.uid !== object.metadata.uid) return;
    this.#buried.add(object.metadata.uid);
    this.#remove(key, object);
  }

  #listPage(items: KubeObject[]): void {
    for (const item of items) {
      const key = nameKey(item.metadata);
      this.#listing?.seen.add(key);
      // A list may go back in time, after etcd was restored. Only what we wrote since it began is newer.
      if (this.#listing?.absorbed.has(key)) this.#putIfNewer(item);
      else if (this.version(key) !== versionOf(item)) this.#put(item);
    }
  }

  #listDone(version: number): void {
    const listing = this.#listing;
    this.#listing = undefined;
    this.#position = version;
    this.#buried.clear();
    for (const [key, entry] of this.#entries) {
      if (!listing?.seen.has(key) && !(listing?.absorbed.has(key) && entry.version > version)) this.#remove(key);
    }
    this.synced = true;
    this.#setRefusal(undefined);
    this.#settle();
  }

  #event({ type, object }: WatchEvent): void {
    this.#position = versionOf(object);
    if (type === "ADDED" || type === "MODIFIED") this.#putIfNewer(object);
    if (type !== "DELETED") return;
    this.#buried.delete(object.metadata.uid);
    const key = nameKey(object.metadata);
    if ((this.version(key) ?? Infinity) <= this.#position) this.#remove(key, object);
  }

  #setRefusal(refusal: Error | undefined): void {
    const changed = refusal?.name !== this.refusal?.name;
    this.refusal = refusal;
    if (refusal) this.#settle();
    if (changed) this.listener.availabilityChanged?.();
  }

  #putIfNewer(object: KubeObject, replaced?: KubeObject): void {
    const isNewer = versionOf(object) > (this.version(nameKey(object.metadata)) ?? 0);
    if (isNewer && !this.#buried.has(object.metadata.uid)) this.#put(object, replaced);
  }

  #put(whole: KubeObject, replaced?: KubeObject): void {
    const object = this.options.trim(whole);
    const key = nameKey(object.metadata);
    const isAtHand = replaced !== undefined && versionOf(replaced) === this.version(key);
    const previous = isAtHand ? this.options.trim(replaced) : this.get(key);
    this.#entries.set(key, { version: versionOf(object), json: stringifyJson(object) });
    for (const table of this.#indexes.values()) table.update(key, previous, object);
    this.listener.changed({ object, previous, deleted: false, initial: !this.synced });
  }

  #remove(key: string, last?: KubeObject): void {
    const previous = this.get(key);
    if (!previous) return;
    this.#entries.delete(key);
    for (const table of this.#indexes.values()) table.update(key, previous, undefined);
    this.listener.changed({ object: last ?? previous, previous, deleted: true, initial: !this.synced });
  }
}
