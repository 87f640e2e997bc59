/**
 * Remembers which children were found to be as declared, so that an edit to one does not cost a merge of all.
 * A plan depends on nothing but what goes into the fingerprint, and any write by anyone changes the resourceVersion,
 * so no drift is missed. It stays in memory: a restart checks everything again.
 */
import { hash } from "node:crypto";
import type { DeclaredChild } from "../render/rendering.js";
import { stringifyJson } from "../schema/json.js";
import type { KubeObject } from "../schema/object.js";
import type { Shape } from "../schema/shape.js";
import type { Pass } from "./pass.js";
import type { Unit } from "./unit.js";

/** By the child's position among the declarations. If that moves, the child is merely planned again. */
const fingerprints = new WeakMap<Unit, string[]>();
const shapeNumbers = new WeakMap<Shape, number>();
let shapesSeen = 0;

function numberOf(shape: Shape): number | undefined {
  if (!shapeNumbers.has(shape)) shapeNumbers.set(shape, ++shapesSeen);
  return shapeNumbers.get(shape);
}

/** `holds`: an earlier pass found nothing to write or report for these very inputs. `note` says that this one did. */
export function inPlace(pass: Pass, declared: DeclaredChild, live: KubeObject, shape: Shape) {
  const position = pass.rendering?.declared.indexOf(declared) ?? -1;
  if (position < 0 || !pass.isLive) return undefined;
  const { after: _after, afterReady: _afterReady, rollOn: _rollOn, defaults: _defaults, ...options } = declared.options;
  const { uid, resourceVersion } = live.metadata;
  const inputs = [
    uid,
    resourceVersion,
    pass.owner.parent?.uid,
    numberOf(shape),
    declared.body,
    declared.defaults,
    options,
  ];
  const fingerprint = hash("sha256", stringifyJson(inputs), "base64");
  return {
    holds: fingerprints.get(pass.unit)?.[position] === fingerprint,
    note(): void {
      const known = fingerprints.get(pass.unit) ?? new Array<string>(pass.rendering?.declared.length ?? 0);
      known[position] = fingerprint;
      fingerprints.set(pass.unit, known);
    },
  };
}
