/** Names the spec fields behind the child fields that the server refused. */
import { touchesField } from "../plan/refusal.js";
import { authoredShape, claimedLeaves, fedBy, outputsOf } from "../render/probe.js";
import type { Declared } from "../render/rendering.js";
import { formatPath, type Leaf } from "../schema/path.js";
import type { Pass } from "./pass.js";
import { rerenderWith } from "./pass-world.js";

const TRIED = 200;
const NAMED = 5;

/** 2 if the server quotes the field's value or key, 1 if it mentions a part of its path, else 0. */
function suspicion({ path, value }: Leaf, words: string): number {
  if (words.includes(`"${String(value)}"`) || words.includes(`"${String(path.at(-1))}"`)) return 2;
  return path.slice(1).some((segment) => typeof segment === "string" && words.includes(segment)) ? 1 : 0;
}

/** A clause to end a message with, or nothing. Without `fields`, it goes by the server's words alone. */
export async function blame(pass: Pass, declared: Declared, fields: readonly string[], words: string): Promise<string> {
  const { rendering, controller } = pass;
  if (!rendering) return "";
  const base = outputsOf(rendering);
  const claims = controller.claims.length > 0 ? controller.claims : ["spec"];
  const feeding: { name: string; rank: number; fields: string[] }[] = [];
  for (const member of pass.roster.members) {
    const suspects = claimedLeaves(member, claims).map((leaf) => ({ leaf, rank: suspicion(leaf, words) }));
    for (const { leaf, rank } of suspects.sort((a, b) => b.rank - a.rank).slice(0, TRIED)) {
      if (fields.length === 0 && rank < 2) break;
      const fed = await fedBy(base, member, leaf, [authoredShape(controller.for)], rerenderWith(pass, member));
      // A switch that takes the whole child away is behind its name at most.
      const paths = fed.get(declared.key) ?? [];
      const touched = (fields.length > 0 ? fields : [""]).filter((field) =>
        paths.some((path) => (path.length > 0 || field === "metadata.name") && touchesField(path, field)),
      );
      const name = (controller.groupBy ? `${member.metadata.name} ` : "") + formatPath(leaf.path);
      if (touched.length > 0) feeding.push({ name, rank, fields: touched });
    }
  }
  const isOutranked = (rank: number, field: string) =>
    feeding.some((other) => other.rank > rank && other.fields.includes(field));
  const names = feeding
    .filter(({ rank, fields }) => fields.some((field) => !isOutranked(rank, field)))
    .map(({ name }) => name);
  // Where the refusal names no field and quotes no value, a list of all that feeds the child would only mislead.
  const isGuess = fields.includes("") && feeding.every(({ rank }) => rank < 2);
  if (isGuess && new Set(names.map((name) => name.replace(/\[.*/, ""))).size > 1) return "";
  return names.length > 0
    ? ` (from ${names.slice(0, NAMED).join(", ")}${names.length > NAMED ? " and others" : ""})`
    : "";
}
