/** Answers a render's questions from the caches and from what the pass has written so far. */
import type { Informer } from "../cache/informer.js";
import { entryFor, matchesQuery } from "../cache/subscriptions.js";
import { planChild, planPatch } from "../plan/child.js";
import { type Instance, type OutsidePlan, planOutside, readinessOutside } from "../plan/outside.js";
import { type Succession, successionOf } from "../plan/succession.js";
import type { ListOptions } from "../render/context.js";
import type { Found } from "../render/outside-kind.js";
import { readinessOf } from "../render/readiness.js";
import type { DeclaredChild, DeclaredOutside, DeclaredPatch, Rendering, World } from "../render/rendering.js";
import { RenderError } from "../render/rendering.js";
import { runRender } from "../render/run-render.js";
import type { Kind } from "../schema/kind.js";
import {
  describe,
  type KubeObject,
  type ObjectRef,
  objectKey,
  type Resource,
  refOf,
  typeKey,
} from "../schema/object.js";
import type { Pass } from "./pass.js";
import { requestProblem } from "./problem.js";
import { markedResources } from "./survey.js";

/** A render that takes longer than this gives up its slot in the queue. */
const PARK_AFTER_MS = 500;

function planOf(pass: Pass, declared: DeclaredChild, live: KubeObject) {
  const shape = pass.host.shapes.known(declared.kind);
  try {
    return shape && planChild(declared, live, { owner: pass.owner, shape });
  } catch {
    // The write reports it.
    return undefined;
  }
}

export function successionIn(pass: Pass, declared: DeclaredChild): Succession {
  return successionOf(declared, pass.children, (object) => planOf(pass, declared, object)?.changed.length === 0);
}

export function patchTarget(pass: Pass, { kind, ref }: Pick<DeclaredPatch, "kind" | "ref">): KubeObject | undefined {
  const key = objectKey(ref);
  if (pass.patched.has(key)) return pass.patched.get(key);
  return pass.options.overlay?.get(key) ?? pass.sources.referenced(kind).get(ref);
}

export interface OutsideView extends OutsidePlan {
  instances: Instance[];
  /** Someone else's resource that has our key. */
  stranger?: Instance | undefined;
  borrowed?: Found | undefined;
}

export function outsideView(pass: Pass, declared: DeclaredOutside): OutsideView {
  const { kind, id, body, options } = declared;
  const inventory = pass.sources.inventories.find((candidate) => candidate.kind.kind === kind.kind);
  if (!inventory) throw new Error(`${kind.kind} is not under \`manages\`.`);
  const ours = markedResources(pass, inventory);
  const adopted = options.adopt === undefined ? undefined : inventory.withId(options.adopt);
  const instances = [...(adopted && !adopted.mark ? [adopted] : []), ...ours.filter(({ mark }) => mark?.id === id)];
  const key = inventory.keyOf({ properties: body });
  const others =
    key === undefined
      ? []
      : inventory.withKey(key).filter((other) => !ours.includes(other) && !instances.includes(other));
  const before = pass.parents.map((parent) => pass.verdictOf(parent)?.handovers?.[`${kind.kind} ${id}`]).find(Boolean);
  const candidates = instances.map((instance) => ({
    ...instance,
    mayBeGone: inventory.unansweredWriteTo(instance.found.id) === "delete",
    mayWork: inventory.awaited.has(instance.found.id),
  }));
  const plan = planOutside(declared, candidates, before, pass.now.getTime());
  const [stranger] = plan.step?.action === "create" ? others : [];
  if (!stranger) return { ...plan, instances };
  if (!options.borrow || stranger.mark) return { ...plan, instances, stranger, step: undefined };
  const { found } = stranger;
  const retired = instances.map((instance) => instance.found);
  return {
    instances,
    borrowed: found,
    target: found,
    serving: [found],
    retired,
    readiness: readinessOutside(kind, found),
  };
}

class PassWorld implements World {
  constructor(
    private readonly pass: Pass,
    /** Changed copies are rendered only to be compared, so what they read wakes nobody. */
    private readonly subscribes: boolean,
  ) {}

  #unreadable(what: string, error: unknown): RenderError {
    const { severity, reason, message } = requestProblem(`${what}: read`, error);
    // `render` may catch this and go on, and must still get another chance.
    if (this.subscribes && reason !== "KindNotInstalled") this.pass.mustRetry = true;
    return new RenderError(reason, message, severity === "retry" ? "retry" : "error");
  }

  async #informer(kind: Kind, namespace: string | undefined, what: string): Promise<Informer> {
    const informer = this.pass.sources.referenced(kind).in(namespace);
    if (!informer.synced) await informer.settled;
    if (informer.refusal) throw this.#unreadable(what, informer.refusal);
    return informer;
  }

  async #content(kind: Kind, informer: Informer, ref: ObjectRef): Promise<KubeObject | undefined> {
    try {
      return this.pass.options.overlay?.get(objectKey(ref)) ?? (await this.pass.sources.content(kind, informer, ref));
    } catch (error) {
      throw this.#unreadable(describe(ref), error);
    }
  }

  async get(kind: Kind, namespace: string | undefined, name: string): Promise<KubeObject | undefined> {
    const ref = { apiVersion: kind.apiVersion, kind: kind.kind, namespace, name };
    // Subscribed first, so that no change can fall between the read and the subscription.
    if (this.subscribes) this.pass.watch(ref);
    return this.#content(kind, await this.#informer(kind, namespace, describe(ref)), ref);
  }

  async list(kind: Kind, query: ListOptions<Resource>): Promise<KubeObject[]> {
    const { pass } = this;
    const served = pass.host.options.namespaces;
    if (served && kind.namespaced && query.namespace === undefined) {
      return (await Promise.all(served.map((namespace) => this.list(kind, { ...query, namespace })))).flat();
    }
    const informer = await this.#informer(kind, query.namespace, kind.plural);
    const subscribes = this.subscribes && !pass.isOver;
    if (subscribes) pass.subscriptions.push(pass.sources.subscriptions.toList(pass.unit.id, kind, query));
    const { index, key } = entryFor(query);
    const overlaid = [...(pass.options.overlay?.values() ?? [])].filter((object) => typeKey(object) === typeKey(kind));
    const candidates = new Map(
      [...informer.indexed(index, key), ...overlaid].map((object) => [objectKey(refOf(object)), object]),
    );
    const objects: KubeObject[] = [];
    for (const candidate of candidates.values()) {
      if (!matchesQuery(query, candidate)) continue;
      if (subscribes) pass.watch(refOf(candidate));
      const object = await this.#content(kind, informer, refOf(candidate));
      if (object) objects.push(object);
    }
    return objects;
  }

  child(declared: DeclaredChild) {
    const { target, current } = successionIn(this.pass, declared);
    const isReady = target !== undefined && readinessOf(target, declared.options.ready) === true;
    const ready = isReady && planOf(this.pass, declared, target)?.changed.length === 0;
    return { name: current?.metadata.name ?? declared.ref.name, observed: current, ready };
  }

  foreignFields(declared: DeclaredChild): readonly string[] {
    const { target } = successionIn(this.pass, declared);
    return ((target && planOf(this.pass, declared, target)?.foreign) ?? []).toSorted();
  }

  outside(declared: DeclaredOutside) {
    const { target, serving, readiness, step, instances } = outsideView(this.pass, declared);
    const retiring = instances.map(({ found }) => found).filter((found) => !serving.includes(found));
    return { observed: target, serving, retiring, ready: target !== undefined && readiness === true && !step };
  }

  patchHolds(declared: DeclaredPatch): boolean {
    const { owner, host } = this.pass;
    const [live, shape] = [patchTarget(this.pass, declared), host.shapes.known(declared.kind)];
    return (
      live !== undefined && shape !== undefined && planPatch(declared.body, live, { owner, shape }).changed.length === 0
    );
  }

  ownSecret(name: string): KubeObject | undefined {
    return this.pass.children.get(
      objectKey({ apiVersion: "v1", kind: "Secret", namespace: this.pass.unit.namespace, name }),
    );
  }
}

/** Renders the unit. With `changed`, renders those copies of its parents instead, on the side. */
export async function renderIn(pass: Pass, changed?: readonly KubeObject[], subscribes = !changed): Promise<Rendering> {
  const { controller, host, unit, now, secrets, fresh } = pass;
  const members = changed ?? pass.roster.members;
  const subject = {
    controller,
    config: host.configs.get(controller),
    namespace: unit.namespace,
    key: unit.key,
    members,
    now,
    secrets,
    fresh,
  };
  const timeoutMs = host.options.renderTimeoutMs ?? 30_000;
  let timer: NodeJS.Timeout | undefined;
  const timedOut = new Promise<never>((_resolve, reject) => {
    const patience = Math.min(PARK_AFTER_MS, timeoutMs);
    timer = setTimeout(() => {
      pass.options.park?.();
      const message = `render did not return within ${timeoutMs} ms. It may be awaiting something that never answers.`;
      timer = setTimeout(reject, timeoutMs - patience, new RenderError("RenderTimeout", message, "retry")).unref();
    }, patience);
  });
  try {
    return await Promise.race([runRender(subject, new PassWorld(pass, subscribes), changed !== undefined), timedOut]);
  } finally {
    clearTimeout(timer);
  }
}

/** For `findNoEffect` and `fedBy`: renders with a changed copy of one member. */
export function rerenderWith(pass: Pass, member: KubeObject): (copy: KubeObject) => Promise<Rendering | undefined> {
  const members = [...pass.roster.members];
  return (copy) =>
    renderIn(
      pass,
      members.map((other) => (other.metadata.name === member.metadata.name ? copy : other)),
    ).catch(() => undefined);
}
