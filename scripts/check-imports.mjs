// Enforces the import direction of docs/architecture.md: a folder imports from rows below it, or from its right.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

const ORDER = [
  ["cli"],
  ["demo", "check", "explain"],
  ["simulators", "controllers"],
  ["testing", "index"],
  ["runtime", "outside"],
  ["plan"],
  ["render"],
  ["cluster", "cache"],
  ["kube", "schema"],
].flat();

/** Folders that are held to less than the order allows. */
const ONLY = { controllers: ["index"], check: ["cluster", "cache", "kube", "schema"] };

const root = process.argv[2] ?? "src";
const partsOf = (file) => relative(root, file).split(sep);
const layerOf = (file) => partsOf(file)[0].replace(/\.[jt]s$/, "");

function objection(file, target) {
  const [from, to] = [layerOf(file), layerOf(target)];
  if (!ORDER.includes(from)) return `${from} has no place in the order`;
  if (from === "controllers" && to === from && partsOf(file).length > 2 && partsOf(file)[1] !== partsOf(target)[1]) {
    return "a controller may not import another";
  }
  if (from === to) return undefined;
  if (ONLY[from] && !ONLY[from].includes(to)) return `${from} may import only ${ONLY[from].join(", ")}`;
  return ORDER.indexOf(to) > ORDER.indexOf(from) ? undefined : `${from} may not import ${to}`;
}

for (const name of readdirSync(root, { recursive: true })) {
  if (!name.endsWith(".ts") || name.endsWith(".test.ts")) continue;
  const file = join(root, name);
  for (const [, specifier] of readFileSync(file, "utf8").matchAll(/(?:from |import ?\(?)"(\.{1,2}\/[^"]+\.js)"/g)) {
    const problem = objection(file, join(dirname(file), specifier));
    if (!problem) continue;
    console.error(`${file}: imports ${specifier}: ${problem}`);
    process.exitCode = 1;
  }
}
