/** What children and patches share: unknown fields, drift and its breaker, and checking the server's reply. */
import type { FieldPlan, PlanOptions } from "../plan/child.js";
import { UNKNOWN_WRITER } from "../plan/writers.js";
import type { DeclaredChild, DeclaredPatch } from "../render/rendering.js";
import { digest, type JsonObject } from "../schema/json.js";
import { describe, type KubeObject, type ObjectRef, refOf } from "../schema/object.js";
import { formatPath, type Path } from "../schema/path.js";
import { keepKnown, type Shape } from "../schema/shape.js";
import { blame } from "./blame.js";
import { Breaker } from "./breaker.js";
import type { Pass } from "./pass.js";

export type Planner = (
  live: KubeObject | undefined,
  options?: Pick<PlanOptions, "frozen" | "sweep" | "isReply" | "remains">,
) => FieldPlan;

/** `rerender`: the pass has learnt something that `render` did not know. */
export type Progress = "unchanged" | "wrote" | "rerender";

/** A CRD may gain the field at any time, and nothing announces when the new schema is published. */
const UNKNOWN_FIELD_RECHECK_MS = 10_000;

/** Tells one write from another, for `Pass.wasRefused`. It stays in memory. */
export function signatureOf(declared: DeclaredChild | DeclaredPatch, live: KubeObject | undefined): string {
  const options =
    declared.type === "child" ? [declared.defaults, declared.options.ownership, declared.options.replace] : [];
  const { uid, labels, annotations } = live?.metadata ?? {};
  return digest([declared.body, options, { ...live, metadata: { uid, labels, annotations }, status: undefined }]);
}

/**
 * Reports the fields that the kind does not have. A CRD may be older than the controller, so the rest is still
 * written. In a built-in kind it is a mistake, and the rest might mean something else without it: `undefined`.
 */
export async function withKnownFields<D extends DeclaredChild | DeclaredPatch>(
  pass: Pass,
  declared: D,
  shape: Shape,
): Promise<D | undefined> {
  const unknown: Path[] = [];
  const body = keepKnown(declared.body, shape, unknown) as JsonObject;
  const defaults = declared.type === "child" ? (keepKnown(declared.defaults, shape, unknown) as JsonObject) : undefined;
  if (unknown.length === 0) return declared;
  if (!shape.builtin) {
    const isRepublished = (await pass.host.shapes.load(declared.kind)) !== shape;
    pass.wake(Date.now() + (isRepublished ? 0 : UNKNOWN_FIELD_RECHECK_MS));
  }
  const fields = unknown.map(formatPath);
  const remedy = shape.builtin
    ? "Nothing of it is written. Check the spelling."
    : "Remove it, or install a CRD that has it.";
  const cause = `the installed ${declared.kind.kind} has no field ${fields.join(", ")}${await blame(pass, declared, fields, "")}`;
  pass.report({ severity: "error", reason: "UnknownField", message: `${describe(declared.ref)}: ${cause}. ${remedy}` });
  return shape.builtin ? undefined : { ...declared, body, defaults };
}

/** The drifted paths that are being fought over, and are to be left alone for now. */
export function contestedPaths(pass: Pass, key: string, ref: ObjectRef, drift: FieldPlan["drift"]): string[] {
  return drift.flatMap(({ path, manager }) => {
    const until = pass.unit.breaker?.pausedUntil(`${key} ${path}`, Date.now());
    if (!until) return [];
    pass.wake(until);
    const who = manager ? `the field manager "${manager}"` : UNKNOWN_WRITER;
    const what = path ? `keeps changing ${path}` : "keeps deleting it";
    const message = `${describe(ref)}: ${who} ${what}, so repairs are paused for a while. Stop one of the two.`;
    pass.report({ severity: "error", reason: "FieldContested", message });
    return path;
  });
}

export function noteRepairs(pass: Pass, key: string, ref: ObjectRef, drift: FieldPlan["drift"]): void {
  if (drift.length === 0 || !pass.isLive) return;
  pass.unit.breaker ??= new Breaker();
  for (const { path } of drift) pass.unit.breaker.repaired(`${key} ${path}`, Date.now());
  pass.host.options.telemetry?.driftUndone(pass.controller.name, ref.kind);
  const fields = drift.map(({ path, manager }) => (path ? path + (manager ? ` (changed by ${manager})` : "") : "it"));
  pass.happenings.push({
    type: "Normal",
    reason: "DriftUndone",
    note: `${describe(ref)}: restored ${fields.join(", ")}`,
  });
}

export function reportAltered(pass: Pass, ref: ObjectRef, { altered }: FieldPlan): void {
  if (altered.length === 0) return;
  const message = `${describe(ref)}: the API server stored something else for ${altered.join(", ")}. Look for a mutating webhook or a feature gate.`;
  pass.report({ severity: "warning", reason: "AlteredByServer", message });
}

/**
 * Carries out a plan. If the server stored something else than it was sent, one more write records that, so that the
 * difference is reported and never taken for drift, also after a restart.
 */
export async function writePlan(
  pass: Pass,
  live: KubeObject | undefined,
  plan: FieldPlan,
  planner: Planner,
  options: Parameters<Planner>[1] = {},
  manager?: string,
): Promise<KubeObject> {
  let reply = await pass.writer.carryOut(live, plan, manager);
  if (plan.inheritedFrom?.length) reply = await pass.writer.credit(reply, plan.inheritedFrom);
  const review = planner(reply, { isReply: true, ...options });
  reportAltered(pass, refOf(reply), review);
  return review.patch && pass.isLive ? pass.writer.carryOut(reply, review, manager) : reply;
}
