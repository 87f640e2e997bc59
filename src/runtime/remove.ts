/** Takes away what is no longer rendered: after a whole render, or when a unit has no parent left. */
import { isApiError } from "../kube/errors.js";
import type { Inventory } from "../outside/inventory.js";
import { planRelease } from "../plan/child.js";
import { OWNER_LABEL, RELEASED_MANAGER, recordOf } from "../plan/marks.js";
import type { Instance } from "../plan/outside.js";
import { holdsBack, mayBeReplacedBy, mentions, type Unwritten } from "../plan/prune.js";
import { GENERATED_ID } from "../render/generate.js";
import type { DeclaredChild, DeclaredOutside, Rendering } from "../render/rendering.js";
import { describe, type KubeObject, objectKey, refOf } from "../schema/object.js";
import { applyOne, exists, liveObjectOf, readinessIn } from "./apply.js";
import { deleteOutside, isInDoubt, markFate } from "./apply-outside.js";
import type { Pass } from "./pass.js";
import { renderIn } from "./pass-world.js";
import { type Problem, renderProblem, requestProblem } from "./problem.js";
import { markedResources, patchedObjects } from "./survey.js";
import { outsideView, successionIn } from "./views.js";

async function release(pass: Pass, cached: KubeObject): Promise<void> {
  // The cache lacks our own `managedFields` entry, which has to be handed over.
  if (recordOf(cached)?.adopted) await pass.lookUp(refOf(cached));
  const live = pass.children.get(objectKey(refOf(cached)));
  if (!live) return;
  const manager = recordOf(live)?.adopted ? RELEASED_MANAGER : undefined;
  const options = { owner: pass.owner, shape: pass.host.shapes.known(live) ?? (await pass.host.shapes.load(live)) };
  const giveBack = recordOf(live)?.fate === "release";
  const after = await pass.writer
    .carryOut(live, planRelease(live, giveBack, options), manager)
    .catch((error: unknown) => {
      // It may not be valid without our fields. Then it keeps them.
      if (!giveBack || !isApiError(error, 422)) throw error;
      return pass.writer.carryOut(live, planRelease(live, false, options), manager);
    });
  pass.steps.push({ action: "release", ref: refOf(live), before: live, after });
}

async function removeChild(pass: Pass, live: KubeObject): Promise<void> {
  const ref = refOf(live);
  const fate = recordOf(live)?.fate;
  const stays = fate === "keep" || fate === "release";
  const key = `remove ${objectKey(ref)}`;
  if (live.metadata.deletionTimestamp || (fate === "keep" && !live.metadata.labels?.[OWNER_LABEL])) return;
  if (pass.wasRefused(key, () => "")) return;
  try {
    if (stays) await release(pass, live);
    else {
      await pass.writer.delete(live);
      pass.steps.push({ action: "delete", ref, before: live });
    }
    pass.children.delete(objectKey(ref));
  } catch (error) {
    const problem = requestProblem(`${describe(ref)}: ${stays ? "release" : "delete"}`, error);
    if (isApiError(error, 404)) pass.children.delete(objectKey(ref));
    else if (problem.severity === "retry") pass.report(problem);
    else {
      const isRetired = !pass.sources.childrenOfKind(ref);
      pass.refuse(key, "", [isRetired ? { ...problem, severity: "warning", reason: "Leftover" } : problem], {
        initialMs: 1_000,
      });
    }
  }
}

async function releasePatches(pass: Pass, kept: ReadonlySet<string>): Promise<void> {
  for (const target of patchedObjects(pass)) {
    const ref = refOf(target);
    const key = `patch ${objectKey(ref)}`;
    const kind = pass.controller.patches.find(
      (candidate) => candidate.kind === ref.kind && candidate.apiVersion === ref.apiVersion,
    );
    if (kept.has(key) || !kind) continue;
    const progress = await applyOne(pass, {
      type: "patch",
      key,
      kind,
      ref,
      body: {},
      after: [],
      afterReady: [],
      wasObserved: false,
    });
    if (progress === "rerender")
      pass.report({
        severity: "retry",
        reason: "Unsettled",
        message: `${describe(ref)}: release: it changed meanwhile.`,
      });
  }
}

/** The older objects of a `create-first` child go once the new one is ready, and so are those that now point at it. */
function isHandedOver(
  pass: Pass,
  rendering: Rendering,
  declared: DeclaredChild,
  target: KubeObject | undefined,
): boolean {
  if (!target || pass.unwritten.size > 0) return false;
  const users = rendering.declared.filter(
    (other) => mentions({ ...target, ...other.body }, target.metadata.name) || other.after.includes(declared),
  );
  return pass.options.mode === "dry" || [declared, ...users].every((other) => readinessIn(pass, other) === true);
}

async function pruneChildren(pass: Pass, rendering: Rendering, unwritten: readonly Unwritten[]): Promise<void> {
  const kept = new Set<KubeObject | undefined>();
  for (const declared of rendering.declared) {
    if (declared.type !== "child") continue;
    const { target, superseded } = successionIn(pass, declared);
    kept.add(target);
    if (superseded.length === 0 || isHandedOver(pass, rendering, declared, target)) continue;
    for (const old of superseded) {
      kept.add(old);
      pass.report({
        severity: "waiting",
        reason: "Replacing",
        message: `${describe(refOf(old))} stays until its replacement has taken over.`,
      });
    }
  }
  for (const child of [...pass.children.values()].reverse()) {
    const id = recordOf(child)?.id;
    if (kept.has(child) || id === GENERATED_ID) continue;
    if (!holdsBack(child, id, unwritten)) await removeChild(pass, child);
    else
      pass.report({
        severity: "pending",
        reason: "Waiting",
        message: `${describe(refOf(child))} stays until the rest of the edit has landed.`,
      });
  }
}

function isInUse(
  pass: Pass,
  declared: DeclaredOutside | undefined,
  { found }: Instance,
  severity: Problem["severity"],
): boolean {
  if (!declared?.options.inUse?.(found) || pass.options.mode === "dry") return false;
  pass.report({
    severity,
    reason: "InUse",
    message: `${declared.kind.kind} ${found.id} is deleted once nothing points at it.`,
  });
  return true;
}

const declaredOf = (rendering: Rendering | undefined, inventory: Inventory) =>
  (rendering?.declared ?? []).filter(
    (declared): declared is DeclaredOutside =>
      declared.type === "outside" && declared.kind.kind === inventory.kind.kind,
  );

async function pruneOutside(
  pass: Pass,
  rendering: Rendering,
  inventory: Inventory,
  unwritten: readonly Unwritten[],
): Promise<void> {
  const declarations = declaredOf(rendering, inventory);
  for (const declared of declarations) {
    const { instances, retired, serving, handover, wakeAt, target } = outsideView(pass, declared);
    if (handover) pass.handovers[`${declared.kind.kind} ${declared.id}`] = handover;
    if (wakeAt !== undefined) pass.wake(wakeAt);
    const usersHaveMoved = unwritten.every((other) => other.declared === declared);
    for (const instance of instances.filter(({ found }) => retired.includes(found))) {
      pass.retired.add(instance.found.id);
      // Users in other controllers learn from status that it no longer serves, so that is published first.
      const isAnnounced = !pass.isLive || pass.unit.retired?.has(instance.found.id);
      if (!isAnnounced) pass.wake(Date.now());
      if (isInUse(pass, declared, instance, "waiting")) continue;
      if (isAnnounced && usersHaveMoved) await deleteOutside(pass, inventory, instance, "waiting");
      else
        pass.report({
          severity: "waiting",
          reason: "Replacing",
          message: `${declared.kind.kind} ${instance.found.id} is about to be deleted.`,
        });
    }
    for (const old of target ? serving.filter((found) => found !== target) : []) {
      pass.report({
        severity: "waiting",
        reason: "Replacing",
        message: `${declared.kind.kind} ${old.id} serves until its replacement has taken over.`,
      });
    }
  }
  for (const instance of markedResources(pass, inventory)) {
    if (instance.mark?.keep || declarations.some(({ id }) => id === instance.mark?.id)) continue;
    const isHeld = unwritten.some(
      (other) => !exists(pass, other.declared) && mayBeReplacedBy(inventory.kind.kind, undefined, other),
    );
    if (!isHeld) await deleteOutside(pass, inventory, instance, "pending");
  }
}

export async function prune(pass: Pass, rendering: Rendering): Promise<void> {
  const unwritten = [...pass.unwritten.values()].map((declared) => ({ declared, live: liveObjectOf(pass, declared) }));
  await releasePatches(pass, new Set(rendering.declared.map(({ key }) => key)));
  for (const inventory of pass.sources.inventories.toReversed())
    await pruneOutside(pass, rendering, inventory, unwritten);
  await pruneChildren(pass, rendering, unwritten);
}

function giveUpUnlessTransient(error: unknown): undefined {
  if (renderProblem(error).reason === "RequestFailed") throw error;
}

/** For a unit without members. What cannot be done yet is among the pass's problems. */
export async function removeEverything(pass: Pass): Promise<void> {
  const { roster, sources } = pass;
  await releasePatches(pass, new Set());
  // An adopted resource has no mark, so only `render` can vouch for it. If that fails, it is left alone.
  const needsHints = sources.inventories.length > 0 && roster.leavers.length > 0;
  const hints = needsHints ? await renderIn(pass, roster.leavers, true).catch(giveUpUnlessTransient) : undefined;
  for (const inventory of sources.inventories.toReversed()) {
    const declarations = declaredOf(hints, inventory);
    const problemsBefore = pass.problems.length;
    const adopted = declarations.flatMap((declared) =>
      declared.options.onDelete === "delete" ? outsideView(pass, declared).instances.filter(({ mark }) => !mark) : [],
    );
    for (const instance of [...adopted, ...markedResources(pass, inventory)]) {
      const declared = declarations.find(({ id, options }) =>
        instance.mark ? id === instance.mark.id : options.adopt === instance.found.id,
      );
      if (declared?.options.onDelete === "keep") await markFate(pass, inventory, declared, instance);
      else if (!declared && instance.mark?.keep) continue;
      else if (!isInUse(pass, declared, instance, "pending")) await deleteOutside(pass, inventory, instance, "pending");
    }
    // The next kind may be what this one stands on.
    if (pass.problems.length > problemsBefore) return;
    if (isInDoubt(pass, inventory)) {
      pass.report({
        severity: "pending",
        reason: "Deleting",
        message: `Making sure that no ${inventory.kind.kind} was created unseen.`,
      });
    }
  }
  const parentStays = roster.leavers.some(({ metadata }) => !metadata.deletionTimestamp) || !pass.isLive;
  for (const child of [...pass.children.values()].reverse()) {
    // The rest is the garbage collector's, which also honours `--cascade=orphan`.
    if (recordOf(child)?.fate !== undefined || (parentStays && roster.leavers.length > 0))
      await removeChild(pass, child);
  }
}
