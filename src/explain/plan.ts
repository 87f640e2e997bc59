/** What applying a file would do: to the file's own objects, and through the controllers to everything else. */

import type { Controller } from "../render/controller.js";
import { outputsOf } from "../render/probe.js";
import { mayReach } from "../render/run-render.js";
import { managedKindsOf } from "../runtime/install.js";
import { basisOf, type Outcome, statementOf } from "../runtime/outcome.js";
import type { Previewed } from "../runtime/preview.js";
import { newUnit } from "../runtime/unit.js";
import type { Manifest } from "../schema/documents.js";
import { equal } from "../schema/json.js";
import { type KubeObject, type ObjectRef, objectKey, refOf, typeKey } from "../schema/object.js";
import { kindsOf } from "../testing/offline.js";
import type { ApplyOptions } from "./apply-file.js";
import { type Change, changeOfFile, changesOfPass } from "./changes.js";
import type { Scene } from "./scene.js";
import { Session, type SessionOptions } from "./session.js";

/** What a parent's status would say. Readiness is left out, since no dry run can tell. */
export interface Forecast {
  parent: ObjectRef;
  controller: string;
  conditions: { type: string; status: string; reason: string; message: string }[];
}

export interface Plan {
  /** The file's objects first, then the rest in the order in which it would be written. */
  changes: Change[];
  status: Forecast[];
  notes: string[];
}

interface Rehearsed extends Previewed {
  controller: Controller;
}

/** One controller's children can be another's parents or references, and so on, this deep. */
const ROUNDS = 5;

/** Whether a unit could read, manage or be one of these objects. It spares rendering the rest of the cluster. */
function mayConcern(controller: Controller, id: string, refs: readonly ObjectRef[]): boolean {
  const { namespace, key } = newUnit(id);
  const [parentType, ...others] = kindsOf(controller).map(typeKey);
  return refs.some((ref) => {
    const isParent = typeKey(ref) === parentType && ref.namespace === namespace;
    if (isParent && (controller.groupBy || ref.name === key)) return true;
    return (
      others.includes(typeKey(ref)) && (ref.namespace === undefined || mayReach(controller, namespace, ref.namespace))
    );
  });
}

/** All that a pass over the unit depends on. */
function situationOf(scene: Scene | undefined): unknown {
  const { rendering } = scene ?? {};
  return [
    scene?.members.map(basisOf) ?? [],
    scene?.failure,
    rendering && [...outputsOf(rendering)],
    rendering?.declared.map((declared) => scene?.standingOf(declared)),
    // Where an edit to a reference changes nothing, status may have to say so.
    rendering?.tracked.map(({ object }) => basisOf(object)),
  ];
}

function forecastsOf(session: Session, passes: readonly Rehearsed[]): Forecast[] {
  const byParent = new Map<string, { parent: KubeObject; controller: string; outcomes: Outcome[] }>();
  for (const { controller, pass, words } of passes) {
    for (const parent of pass.parents) {
      const word = words.get(parent.metadata.name);
      if (typeof word !== "object") continue;
      const key = `${controller.name} ${objectKey(refOf(parent))}`;
      byParent.set(key, {
        parent,
        controller: controller.name,
        outcomes: [...(byParent.get(key)?.outcomes ?? []), word],
      });
    }
  }
  return [...byParent.values()].map(({ parent, controller, outcomes }) => ({
    parent: refOf(parent),
    controller,
    conditions: statementOf(outcomes, undefined, undefined)
      .conditions.filter(({ type }) => type === "Synced" || type === "Effective")
      .map(({ type, status, reason = "", message = "" }) => ({
        type,
        status,
        reason,
        message: session.masks.text(message),
      })),
  }));
}

async function planIn(session: Session, given: readonly Manifest[], options: ApplyOptions): Promise<Plan> {
  const { controllers, preview, masks } = session;
  const manifests = await session.place(given, options.namespace);
  const named = manifests.map(({ object }) => refOf(object));
  const situations = new Map<string, unknown>();
  /** Notes how the units that these objects may concern stand, before the objects change. */
  const noteSituations = async (concerns: (controller: Controller, id: string) => boolean) => {
    for (const controller of controllers) {
      for (const id of preview.regroup(controller).filter((candidate) => concerns(controller, candidate))) {
        situations.set(`${controller.name} ${id}`, situationOf(await session.storedScene(controller, id)));
      }
    }
  };
  await noteSituations(
    (controller, id) => mayConcern(controller, id, named) || mayFollow(controllers, controller, id, named),
  );
  const applied = await session.apply(manifests, options);

  const passes: Rehearsed[] = [];
  const done = new Set<string>();
  const inFile = new Set(applied.flatMap(({ ref, after }) => (after ? objectKey(ref) : [])));
  let changed = applied.flatMap(({ ref, after }) => (after ? ref : []));
  for (let round = 0; round < ROUNDS && changed.length > 0; round++) {
    const earlier = passes.length;
    for (const controller of controllers) {
      for (const id of preview.regroup(controller)) {
        const key = `${controller.name} ${id}`;
        if (done.has(key) || !mayConcern(controller, id, changed)) continue;
        const scene = await session.scene(controller, id);
        const isNamed = scene.members.some((member) => inFile.has(objectKey(refOf(member))));
        if (!isNamed && equal(situationOf(scene), situations.get(key))) continue;
        done.add(key);
        await masks.learn(scene, false);
        passes.push({ controller, ...(await session.rehearse(controller, id)) });
        // Once its children exist, render may declare more.
        await masks.learn(await session.scene(controller, id), false);
      }
    }
    changed = passes.slice(earlier).flatMap(({ pass }) => pass.steps.map(({ ref }) => ref));
  }

  const notes = [...session.api.newNamespaces].map(
    (name) => `The namespace ${name} does not exist yet, so what goes into it was tried in ${session.api.standIn}.`,
  );
  return {
    changes: [
      ...applied.map((object) => changeOfFile(object, masks)),
      ...passes.flatMap(({ pass }) => changesOfPass(pass, masks)),
    ],
    status: forecastsOf(session, passes),
    notes,
  };
}

/** Whether a unit could be reached at second hand, through what some controller writes in its namespace. */
function mayFollow(
  controllers: readonly Controller[],
  controller: Controller,
  id: string,
  refs: readonly ObjectRef[],
): boolean {
  const watched = [controller.for, ...controller.reads].map(typeKey);
  const isWritten = controllers.some((other) =>
    [...managedKindsOf(other), ...other.patches].some((kind) => watched.includes(typeKey(kind))),
  );
  const { namespace } = newUnit(id);
  return (
    isWritten &&
    refs.some((ref) => ref.namespace === undefined || namespace === undefined || ref.namespace === namespace)
  );
}

/** Writes nothing: every request that could is a dry run, and outside services are only listed. */
export function plan(options: SessionOptions & ApplyOptions, manifests: readonly Manifest[]): Promise<Plan> {
  return Session.with(options, (session) => planIn(session, manifests, options));
}

/** Whether everything would land. */
export function wouldLand({ changes, status }: Plan): boolean {
  const isSynced = ({ conditions }: Forecast) =>
    conditions.every(({ type, status }) => type !== "Synced" || status === "True");
  return changes.every(({ refused }) => !refused) && status.every(isSynced);
}
