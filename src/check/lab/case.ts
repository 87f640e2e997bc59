/** One parent with its supporting objects, from creation to removal. */
import { isApiError } from "../../kube/errors.js";
import { digest, equal, mergePatch, parseJson, stringifyJson } from "../../schema/json.js";
import { type KubeObject, type ObjectRef, refOf, typeKey } from "../../schema/object.js";
import type { Field } from "../inputs/fields.js";
import { holdsData } from "../inputs/references.js";
import { CASE_NAMESPACE } from "../inputs/seeds.js";
import { nameOf, type Observation, type Seen, type State } from "../observe/observation.js";
import { unreadiness } from "../observe/status.js";
import type { Trace } from "../observe/trace.js";
import type { Lab } from "./lab.js";
import { readOutside, stageStatus, touchChildren } from "./staging.js";

/** The API server would not take the parent, which is a fair answer to an edit. */
export class Refused extends Error {}
/** The state is known to kill the operator, and was not sent. */
export class Deadly extends Error {}

/**
 * `quick` is the operator's calm; `slow` also covers its waits between steps; `patient` is for confirming, and `polling`
 * for confirming that a change goes unseen which the parent does not announce.
 */
export type Wait = "quick" | "slow" | "patient" | "polling";

const SETTLE_LIMIT_MS = 180_000;
const LEAST_UNSERVED_MS = 600;
const MOST_STALL_MS = 60_000;
/** Before the operator's pace is known. */
const FIRST_PAUSE_MS = 1300;
const MOST_STAGINGS = 4;
const PASSING_KINDS = ["Job.batch", "Pod"];

export class Case {
  readonly trace: Trace;
  state: State | undefined;
  previous: State | undefined;
  /** What the last edit was about, for blaming a crash. */
  field: Field | undefined;
  /** Whether the operator has been seen to finish with the last stimulus. */
  answered = false;
  #creating = false;
  readonly #lab: Lab;
  /** By `Kind name`, as last sent. */
  readonly #supports = new Map<string, KubeObject>();

  private constructor(
    lab: Lab,
    readonly namespace: string,
  ) {
    this.#lab = lab;
    this.trace = lab.parts.traffic.open(namespace);
    lab.parts.traffic.sole = lab.width === 1 ? this.trace : undefined;
    lab.open.add(this);
  }

  static async open(lab: Lab): Promise<Case> {
    const number = `${++lab.casesOpened}`.padStart(5, "0");
    const name = lab.onlyNamespace ?? (lab.parts.parentType.namespaced ? `case-${number}` : "default");
    const opened = new Case(lab, name);
    await opened.#ensure({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
    return opened;
  }

  get parentRef(): ObjectRef {
    return refOf(this.placed((this.state as State).parent));
  }

  /** The object as this case sends it. */
  placed(object: KubeObject): KubeObject {
    const copy = parseJson(stringifyJson(object).replaceAll(CASE_NAMESPACE, this.namespace)) as KubeObject;
    return { ...copy, metadata: { ...copy.metadata, namespace: this.namespace } };
  }

  stimulate(): void {
    this.answered = false;
    this.#creating = false;
    this.#lab.parts.traffic.stimulate(this.trace);
  }

  /** Creates the state, or edits to it with the least change, as `kubectl apply` would. */
  async apply(state: State, field?: Field): Promise<void> {
    if (this.#lab.deadly.has(digest(state))) throw new Deadly();
    this.stimulate();
    await this.#applySupports(state);
    const before = [this.previous, this.state, this.field] as const;
    const patch = this.state && mergePatch(this.placed(this.state.parent), this.placed(state.parent));
    [this.previous, this.state, this.field] = [this.state, state, field];
    try {
      if (!this.previous) await this.#lab.api.create(await this.#scoped(state.parent));
      else if (patch) await this.#lab.api.patch(this.parentRef, patch);
    } catch (error) {
      [this.previous, this.state, this.field] = before;
      throw isApiError(error, 400, 403, 422) ? new Refused(error.message) : error;
    }
    this.#creating = this.previous === undefined;
    this.trace.noteNews();
  }

  /** Does something behind the operator's back. If that changes or deletes `child`, the record follows. */
  async meddle(action: () => Promise<unknown>, child?: KubeObject): Promise<void> {
    this.stimulate();
    const { objects } = this.trace;
    const [key, written] =
      [...objects].find(([, { object }]) => child && object.metadata.uid === child.metadata.uid) ?? [];
    const object = (await action()) as KubeObject | undefined;
    // The operator may have answered already.
    if (!key || !written || objects.get(key) !== written) return;
    if (object && !object.metadata.deletionTimestamp) objects.set(key, { ...written, object });
    else objects.delete(key);
  }

  /** Waits for the operator, and looks. With `until`, a longer wait ends as soon as that holds. */
  async observe(wait: Wait | number, until?: (observation: Observation) => boolean): Promise<Observation> {
    const lab = this.#lab;
    const fullMs =
      typeof wait === "number"
        ? wait
        : { quick: 0, slow: lab.slowMs, patient: lab.patienceMs, polling: lab.pollingMs }[wait];
    await this.#hurry();
    let probed = false;
    for (let quietMs = until ? 0 : fullMs; ; quietMs = Math.min(fullMs, Math.max(2 * quietMs, 500))) {
      const observation = await this.#look(await this.#settle(quietMs));
      if (!observation.settled || until?.(observation)) return observation;
      if (quietMs < fullMs) continue;
      const isProven =
        (wait !== "patient" && wait !== "polling") ||
        lab.width === 1 ||
        lab.parts.traffic.answeredUpTo > this.trace.lastNews;
      if (isProven || probed) return observation;
      // Silence is also what an operator gives whose only worker is stuck on another parent.
      lab.probe ??= probe(lab).finally(() => {
        lab.probe = undefined;
      });
      await lab.probe;
      probed = true;
    }
  }

  /** Drops from the record what is gone, and reads the rest again. The audit log shows only the operator's own writes. */
  async refresh(): Promise<void> {
    const { objects } = this.trace;
    this.trace.uncertain = false;
    await Promise.all(
      [...objects].map(async ([key, written]) => {
        const object = await this.#lab.api.get(refOf(written.object));
        if (objects.get(key) !== written) return;
        if (object) objects.set(key, { ...written, object });
        else objects.delete(key);
      }),
    );
  }

  /** Removes what the case made. Its namespace stays: deleting one costs the server more than a whole case. */
  async close(): Promise<void> {
    const lab = this.#lab;
    const running = !lab.parts.operator.crash && Date.now() < lab.deadline;
    const inTurn = lab.width === 1;
    lab.parts.failing.delete(this.namespace);
    const supports = [...this.#supports.values()].map((object) => this.placed(object));
    const parents = [...(this.state ? [this.parentRef] : []), ...supports.filter((one) => !holdsData(one)).map(refOf)];
    this.stimulate();
    this.answered = true;
    const held = (await Promise.all(parents.map((ref) => lab.api.delete(ref)))).filter(
      (object) => object !== undefined,
    );
    // The next case meets whatever this one leaves, so the operator gets to clean up.
    for (let quietMs = 0; inTurn && running && quietMs <= lab.patienceMs; quietMs = Math.max(2 * quietMs, 500)) {
      await lab.parts.traffic.settle(this.trace, quietMs, lab.patienceMs);
      if ((await Promise.all(held.map((object) => lab.api.get(refOf(object))))).every((live) => !live)) break;
    }
    await Promise.all(held.map((object) => this.#release(object)));
    const made = [...this.trace.objects.values()].filter(({ created }) => created).map(({ object }) => object);
    // Node ports are shared by all cases, and cannot wait for the garbage collector.
    const urgent = (object: KubeObject): boolean =>
      inTurn || !object.metadata.ownerReferences?.length || object.kind === "Service";
    const claims = this.#sharesNamespace
      ? await lab.api.list({ apiVersion: "v1", kind: "PersistentVolumeClaim" }, { namespace: this.namespace })
      : [];
    await Promise.all(
      [...made.filter(urgent), ...claims, ...(this.#sharesNamespace ? supports : [])].map((object) =>
        this.remove(object),
      ),
    );
    this.trace.objects.clear();
    lab.open.delete(this);
    if (inTurn && running) await lab.parts.traffic.settle(this.trace, 0, lab.patienceMs);
  }

  /** Deletes an object whatever its finalizers say. */
  async remove(object: KubeObject): Promise<void> {
    const held = await this.#lab.api.delete(refOf(object));
    if (held) await this.#release(held);
  }

  get #sharesNamespace(): boolean {
    return this.#lab.onlyNamespace !== undefined || !this.#lab.parts.parentType.namespaced;
  }

  async #release(object: KubeObject): Promise<void> {
    await this.#lab.api.patch(refOf(object), { metadata: { finalizers: null } }).catch((error) => {
      if (!isApiError(error, 404)) throw error;
    });
  }

  async #scoped(object: KubeObject): Promise<KubeObject> {
    const placed = this.placed(object);
    if (!(await this.#lab.api.resolve(object)).namespaced) delete placed.metadata.namespace;
    return placed;
  }

  async #ensure(object: KubeObject): Promise<void> {
    await this.#lab.api.create(object).catch((error) => {
      if (!isApiError(error, 409)) throw error;
    });
  }

  async #applySupports({ parent, replaced = [], absent = [] }: State): Promise<void> {
    const { api, parts } = this.#lab;
    const wanted = [...parts.supports, ...parts.references.namedIn([parent, replaced]), ...replaced];
    for (const [name, object] of new Map(wanted.map((one) => [nameOf(one), one]))) {
      const sent = this.#supports.get(name);
      const { status, ...body } = await this.#scoped(object);
      if (!body.metadata.namespace) {
        if (!this.#lab.shared.has(nameOf(body))) await this.#ensure(body);
        this.#lab.shared.add(nameOf(body));
      } else if (absent.includes(name)) {
        if (this.#supports.delete(name)) await api.delete(refOf(body));
      } else if (!equal(sent, object)) {
        if (sent) await api.patch(refOf(body), mergePatch(this.placed(sent), this.placed(object)) ?? {});
        else await api.create(body);
        this.#supports.set(name, object);
        if (status && !sent) await stageStatus(api, body, status);
      }
    }
  }

  /**
   * An operator that requeues after each child runs up a backoff of many seconds in mid-create. While a new case has less
   * than the sample, an event on a child cuts that short. Edits are never helped along like this.
   */
  async #hurry(): Promise<void> {
    const lab = this.#lab;
    if (!this.#creating) return;
    // An operator that is stuck may start another Job, or count another attempt, on each pass.
    const progressOf = (now: Observation): string =>
      `${now.children.filter(({ role }) => role === "child").length} ${unreadiness(now)?.replace(/\d/g, "")}`;
    let now = await this.#look(await this.#settle(0));
    while (this.#creating && now.settled && now.refused.length === 0 && lab.seemsUnfinished(now)) {
      const before = progressOf(now);
      lab.parts.traffic.nudge(this.trace);
      if (!(await touchChildren(lab.api, now))) return;
      now = await this.#look(await this.#settle(lab.learning ? FIRST_PAUSE_MS : lab.parts.traffic.calmMs));
      this.#creating = progressOf(now) !== before;
    }
  }

  async #settle(quietMs: number): Promise<boolean> {
    const lab = this.#lab;
    const { traffic, config } = lab.parts;
    const limitMs = lab.learning ? 3 * lab.idleMs : SETTLE_LIMIT_MS;
    for (let round = 0; ; round++) {
      let settled = await traffic.settle(this.trace, lab.watches ? quietMs : Math.max(quietMs, lab.slowMs), limitMs);
      if (!this.trace.served)
        settled = await traffic.settle(this.trace, Math.max(LEAST_UNSERVED_MS, 2 * traffic.calmMs), limitMs);
      const objects = [
        this.placed((this.state as State).parent),
        ...[...this.trace.objects.values()].map(({ object }) => object),
      ];
      let staged = false;
      for (const { kind, name, status } of round < MOST_STAGINGS ? config.stage.status : []) {
        for (const object of objects.filter(
          (one) => one.kind === kind && (name ?? one.metadata.name) === one.metadata.name,
        )) {
          staged = (await stageStatus(lab.api, object, status, () => traffic.nudge(this.trace))) || staged;
        }
      }
      if (!staged) return settled;
    }
  }

  async #look(settled: boolean): Promise<Observation> {
    const { api, parts } = this.#lab;
    const { trace, namespace } = this;
    const state = this.state as State;
    if (trace.uncertain) await this.refresh();
    const watched = [...this.#supports.values()].filter(
      (object) => !holdsData(object) && parts.supports.some((one) => nameOf(one) === nameOf(object)),
    );
    const [parent, ...supports] = await Promise.all(
      [state.parent, ...watched].map((object) => api.get(refOf(this.placed(object)))),
    );
    const children: Seen[] = supports.flatMap((object) => (object ? [{ object, role: "support" as const }] : []));
    for (const { object, created, request } of trace.objects.values()) {
      const isOurs = nameOf(object) === nameOf(state.parent) || this.#supports.has(nameOf(object));
      const passing = !created || PASSING_KINDS.includes(typeKey(object));
      if (!isOurs) children.push({ object, request, role: passing ? "passing" : "child" });
    }
    if (parts.config.outside)
      children.push({ object: await readOutside(parts.config.outside, parts.env, namespace), role: "outside" });
    this.answered = true;
    return {
      at: Date.now(),
      state,
      namespace,
      ownNamespace: !this.#sharesNamespace,
      parent,
      children,
      settled,
      refused: [...trace.refused.values()],
      retriedErrors: trace.errors(!this.#lab.learning),
      commands: [...trace.commands],
      deleted: [...trace.deleted],
      writes: [...trace.writes],
    };
  }
}

/** Resolves once the operator has taken up a new parent, and so has worked through its queue. */
function probe(lab: Lab): Promise<unknown> {
  return inCase(lab, async (one) => {
    await one.apply({ parent: lab.parts.sample });
    return one.observe(MOST_STALL_MS, () => one.trace.served);
  });
}

/** Runs `work` in a case of its own. A task holds one case at a time, so that it also runs where cases go in turn. */
export async function inCase<T>(lab: Lab, work: (one: Case) => Promise<T>): Promise<T> {
  const one = await Case.open(lab);
  try {
    return await work(one);
  } finally {
    // After a crash the open cases are evidence, and the pool closes them.
    if (!lab.parts.operator.crash) await one.close();
  }
}

/** Creates `state` from nothing and looks. */
export function created(
  lab: Lab,
  state: State,
  wait: Wait | number,
  until?: (observation: Observation) => boolean,
  field?: Field,
): Promise<Observation> {
  return inCase(lab, async (one) => {
    await one.apply(state, field);
    return one.observe(wait, until);
  });
}
