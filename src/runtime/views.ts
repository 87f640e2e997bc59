/** What exists for each thing that a render declared, as far as the pass knows. */
import { planChild } from "../plan/child.js";
import { type Instance, type OutsidePlan, planOutside, readinessOutside } from "../plan/outside.js";
import { type Succession, successionOf } from "../plan/succession.js";
import type { Found } from "../render/outside-kind.js";
import type { DeclaredChild, DeclaredOutside, DeclaredPatch } from "../render/rendering.js";
import { type KubeObject, objectKey } from "../schema/object.js";
import type { Pass } from "./pass.js";
import { markedResources } from "./survey.js";

export function planOf(pass: Pass, declared: DeclaredChild, live: KubeObject) {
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
