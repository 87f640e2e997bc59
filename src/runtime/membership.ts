/** Which parents a unit is for: `when` and `groupBy`, and the keys that members have recorded. */
import { messageOf } from "../kube/errors.js";
import type { FilterContext } from "../render/controller.js";
import { LIMITS } from "../render/limits.js";
import { parseReference } from "../render/parse.js";
import { track } from "../render/tracking.js";
import type { Kind } from "../schema/kind.js";
import { type KubeObject, nameKey, typeKey } from "../schema/object.js";
import type { Problem } from "./problem.js";
import type { Sources } from "./sources.js";
import { groupId, type Unit } from "./unit.js";
import { readVerdict } from "./verdict.js";

export interface Roster {
  /** Oldest first. */
  members: KubeObject[];
  /** Parents that are being deleted or no longer belong, and that something may have to be cleaned up for. */
  leavers: KubeObject[];
  /** It is not known who belongs, so nothing may be rendered or removed. */
  problem?: Problem | undefined;
}

/** The group of a parent that has no other, so that it still gets a verdict. Nothing is rendered for it. */
export const NO_GROUP = "";

export class Membership {
  /** The kinds that `when` or `groupBy` have listed, by `typeKey`. */
  readonly consulted = new Set<string>();
  readonly #unitsByParent = new Map<string, readonly string[]>();
  readonly #parentsByUnit = new Map<string, Set<string>>();
  readonly #context: FilterContext;

  constructor(private readonly sources: Sources) {
    const list = (kind: Kind) => {
      const { controller } = sources;
      if (kind.namespaced || !controller.reads.some((read) => typeKey(read) === typeKey(kind))) {
        throw new Error(`it may list only cluster-scoped kinds under \`reads\`, and ${kind.kind} is not one`);
      }
      this.consulted.add(typeKey(kind));
      const informer = sources.referenced(kind).in(undefined);
      if (informer.refusal || !informer.synced)
        throw informer.refusal ?? new Error(`${kind.plural} are not listed yet`);
      return [...informer.keys()].sort().map((key) => parseReference(kind, informer.get(key) as KubeObject));
    };
    this.#context = { config: sources.host.configs.get(sources.controller), list } as FilterContext;
  }

  /** The keys of the units that a parent belongs to now, or why that cannot be told. */
  keysOf(parent: KubeObject): { keys: readonly string[]; problem?: Problem } {
    const { controller, host } = this.sources;
    if (parent.metadata.deletionTimestamp) return { keys: [] };
    if (!controller.when && !controller.groupBy) return { keys: [parent.metadata.name] };
    try {
      const object = parseReference(controller.for, parent);
      if (controller.when && !controller.when(object, this.#context)) return { keys: [] };
      const keys = controller.groupBy
        ? [...new Set(controller.groupBy(object, this.#context))]
        : [parent.metadata.name];
      if (keys.some((key) => typeof key !== "string" || key.length > LIMITS.keyLength))
        throw new Error(`a key is not a string of up to ${LIMITS.keyLength} characters`);
      if (keys.length > LIMITS.groups) throw new Error(`it is in more than ${LIMITS.groups} groups. Split it.`);
      return { keys: keys.length > 0 ? keys : [NO_GROUP] };
    } catch (error) {
      const message = host.secrets.text(
        `\`when\` or \`groupBy\` failed for ${parent.metadata.name}: ${messageOf(error)}`,
      );
      return { keys: [], problem: { severity: "error", reason: "FilterFailed", message } };
    }
  }

  /** The claimed fields that decide whether and where a parent is served: they have an effect without `render`. */
  fieldsDeciding(parent: KubeObject): Set<string> {
    const { controller } = this.sources;
    const touched = new Set<string>();
    if (!controller.when && !controller.groupBy && !controller.pausedBy) return touched;
    const object = track(parseReference(controller.for, parent), { claims: controller.claims, touched });
    controller.when?.(object, this.#context);
    // Copied, since a list that is only handed on has not been read yet.
    Array.from(controller.groupBy?.(object, this.#context) ?? []);
    controller.pausedBy?.(object);
    return touched;
  }

  /** The units that a parent belongs to, or has not finished leaving. */
  unitsOf(parent: KubeObject): string[] {
    const { controller } = this.sources;
    if (!controller.groupBy) return [nameKey(parent.metadata)];
    const { keys } = this.keysOf(parent);
    const recorded = readVerdict(parent, controller.name)?.groups ?? [];
    const all = new Set([...keys, ...recorded]);
    // With no group at all, there may still be a verdict to give or a finalizer to take away.
    return (all.size > 0 ? [...all] : [NO_GROUP]).map((key) => groupId(parent.metadata.namespace, key));
  }

  /** Notes a parent's new state, and returns the units that it concerns, those that it has just left included. */
  update(parent: KubeObject, deleted: boolean): readonly string[] {
    if (!this.sources.controller.groupBy) return [nameKey(parent.metadata)];
    const key = nameKey(parent.metadata);
    const before = this.#unitsByParent.get(key) ?? [];
    const after = deleted ? [] : this.unitsOf(parent);
    for (const id of before) {
      const parents = this.#parentsByUnit.get(id);
      if (parents?.delete(key) && parents.size === 0) this.#parentsByUnit.delete(id);
    }
    for (const id of after) this.#parentsByUnit.set(id, (this.#parentsByUnit.get(id) ?? new Set<string>()).add(key));
    if (deleted) this.#unitsByParent.delete(key);
    else this.#unitsByParent.set(key, after);
    return [...new Set([...before, ...after])];
  }

  /** Whether a unit has any parent, as far as this replica can tell. */
  exists(id: string): boolean {
    const { controller, host, parents, scope } = this.sources;
    const namespace = id.includes("/") ? id.slice(0, id.indexOf("/")) || undefined : undefined;
    if (scope || !host.servesNamespace(namespace)) return true;
    return controller.groupBy ? this.#parentsByUnit.has(id) : parents.covering(namespace)?.version(id) !== undefined;
  }

  /** `proposed` parents take the place of the stored ones, for a preview. */
  roster(unit: Unit, proposed: readonly KubeObject[] = []): Roster {
    const { controller, parents } = this.sources;
    const roster: Roster = { members: [], leavers: [] };
    const stored = controller.groupBy ? (this.#parentsByUnit.get(unit.id) ?? []) : [unit.id];
    const joining = proposed
      .filter((parent) => this.unitsOf(parent).includes(unit.id))
      .map(({ metadata }) => nameKey(metadata));
    for (const key of new Set([...stored, ...joining])) {
      const parent =
        proposed.find(({ metadata }) => nameKey(metadata) === key) ?? parents.covering(unit.namespace)?.get(key);
      if (!parent) continue;
      const { keys, problem } = this.keysOf(parent);
      if (problem) roster.problem = { ...problem, member: unit.key === NO_GROUP ? parent.metadata.name : undefined };
      (problem || keys.includes(unit.key) ? roster.members : roster.leavers).push(parent);
    }
    const age = ({ metadata }: KubeObject) => `${metadata.creationTimestamp} ${metadata.name}`;
    roster.members.sort((a, b) => (age(a) < age(b) ? -1 : 1));
    return roster;
  }
}
