/** Where two objects differ, by paths that stay the same when a keyed list is reordered. */
import { itemId, itemKey } from "../plan/field-record.js";
import { isReservedKey } from "../plan/marks.js";
import { equal, isObject, type JsonObject, own, parseJson } from "../schema/json.js";
import type { KubeObject } from "../schema/object.js";
import { getAt, type Path, type Segment } from "../schema/path.js";
import { ANY, fieldShape, type Shape } from "../schema/shape.js";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export interface Difference {
  path: Path;
  before: unknown;
  after: unknown;
}

/** An object without what the server, kubectl and we ourselves keep on it for bookkeeping. */
export function contentOf(object: KubeObject | undefined): JsonObject | undefined {
  if (!object) return undefined;
  const { apiVersion: _version, kind: _kind, status: _status, metadata, ...content } = object;
  const maps = (["labels", "annotations"] as const).flatMap((name) => {
    const kept = Object.entries(metadata[name] ?? {}).filter(([key]) => !isReservedKey(key) && key !== LAST_APPLIED);
    return kept.length > 0 ? [[name, Object.fromEntries(kept)]] : [];
  });
  return maps.length > 0 ? { metadata: Object.fromEntries(maps), ...content } : content;
}

/** A policy or a config file is often a JSON object in a string. Paths go on into it. */
function opened(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*\{\s*"/.test(value)) return value;
  try {
    return parseJson(value);
  } catch {
    return value;
  }
}

const isKeyed = (list: readonly unknown[], shape: Shape) =>
  Boolean(shape.keys?.length) && new Set(list.map((item) => itemId(item, shape))).size === list.length;

const innerShape = (shape: Shape, segment: Segment) =>
  (typeof segment === "string" ? fieldShape(shape, segment) : shape.item) ?? ANY;

/** The parts of two lists or two objects, paired; `undefined` for anything else. */
function pairs(a: unknown, b: unknown, shape: Shape): [Segment, unknown, unknown][] | undefined {
  if (isObject(a) && isObject(b)) return Object.keys({ ...a, ...b }).map((key) => [key, own(a, key), own(b, key)]);
  if (!Array.isArray(a) || !Array.isArray(b)) return undefined;
  if (!isKeyed(a, shape) || !isKeyed(b, shape)) return (a.length > b.length ? a : b).map((_, i) => [i, a[i], b[i]]);
  const [left, right] = [a, b].map((list) => new Map(list.map((item) => [itemId(item, shape), item])));
  return [...new Map([...(left ?? []), ...(right ?? [])])].map(([id, item]) => [
    itemKey(item, shape),
    left?.get(id),
    right?.get(id),
  ]);
}

const emptyLike = (value: unknown) => (Array.isArray(value) ? [] : isObject(value) ? {} : undefined);

/** With `toLeaves`, what is on one side only is listed value by value, and otherwise whole. */
export function differences(
  before: unknown,
  after: unknown,
  shape = ANY,
  toLeaves = false,
  path: Path = [],
): Difference[] {
  if (equal(before, after)) return [];
  const [a, b] = [opened(before), opened(after)];
  const parts = toLeaves ? pairs(a ?? emptyLike(b), b ?? emptyLike(a), shape) : pairs(a, b, shape);
  const inner = (parts ?? []).flatMap(([segment, x, y]) =>
    differences(x, y, innerShape(shape, segment), toLeaves, [...path, segment]),
  );
  if (inner.length > 0) return inner;
  // Nothing inside differs: a keyed list was reordered, a JSON text was reformatted, or this is one value.
  return Array.isArray(before) && Array.isArray(after) ? [] : [{ path, before, after }];
}

/** A path of plain list positions in `root`, as `differences` would write it. */
export function keyedPath(root: unknown, path: Path, rootShape: Shape): Path {
  let [value, shape] = [root, rootShape];
  return path.map((segment) => {
    const item = getAt(opened(value), [segment]);
    const keyed = Array.isArray(value) && item !== undefined && isKeyed(value, shape) ? itemKey(item, shape) : segment;
    [value, shape] = [item, innerShape(shape, segment)];
    return keyed;
  });
}

export function startsWith(path: Path, start: Path): boolean {
  return start.length <= path.length && start.every((segment, i) => equal(segment, path[i]));
}

export const pathsOverlap = (a: Path, b: Path): boolean => startsWith(a, b) || startsWith(b, a);
