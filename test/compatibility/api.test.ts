import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const DIST = fileURLToPath(new URL("../../dist", import.meta.url));

function load(file: string) {
  const text = readFileSync(file, "utf8").replace(/\/\*\*[\s\S]*?\*\//g, "");
  const statements = text
    .split(/\n(?=import|export|declare|interface|type)/)
    .map((part) => part.replace(/\n\s*\n/g, "\n").trim());
  const declarations = new Map<string, string>();
  const links = new Map<string, string>();
  const exported: string[] = [];
  const starred: string[] = [];
  for (const statement of statements) {
    const from = /^(?:import|export)(?: type)? (\*|\{[^}]*\}) from "([^"]+)"/.exec(statement);
    const name = /^(?:export )?(?:declare )?(?:interface|type|const|function|class) (\w+)/.exec(statement)?.[1];
    const target = from?.[2]?.startsWith(".") ? join(dirname(file), from[2].replace(/\.js$/, ".d.ts")) : "";
    const names = name ? [name] : (from?.[1]?.match(/\w+/g)?.filter((word) => word !== "type") ?? []);
    if (name) declarations.set(name, [declarations.get(name), statement].filter(Boolean).join("\n"));
    else for (const linked of names) links.set(linked, target);
    if (from?.[1] === "*") starred.push(target);
    if (statement.startsWith("export")) exported.push(...names);
  }
  return { declarations, links, exported, starred };
}

/** An entry's names, and every declaration that they reach, without comments. */
function surface(entry: string): string {
  const found = new Map<string, string>();
  const visit = (file: string, name: string) => {
    if (!existsSync(file) || found.has(`${name} ${file}`)) return;
    const { declarations, links } = load(file);
    const text = declarations.get(name);
    if (text) found.set(`${name} ${file}`, text.replace(/^(export )?(declare )?/gm, ""));
    else if (links.has(name)) visit(links.get(name)!, name);
    for (const word of new Set(text?.match(/\b[A-Z]\w*/g))) visit(file, word);
  };
  const file = join(DIST, entry);
  const names = [file, ...load(file).starred].flatMap((source) =>
    load(source).exported.map((name) => [source, name] as const),
  );
  for (const [source, name] of names) visit(source, name);
  const declarations = [...found.keys()].sort().map((key) => found.get(key));
  return [`// ${entry}: ${[...new Set(names.map(([, name]) => name))].sort().join(", ")}`, ...declarations].join("\n");
}

function commands(): string {
  const help = (...args: string[]) =>
    execFileSync(process.execPath, [join(DIST, "cli/main.js"), ...args, "--help"], { encoding: "utf8" });
  const names = [
    ...help()
      .split("Commands:")[1]!
      .matchAll(/^ {2}([a-z]+) /gm),
  ]
    .map(([, name]) => name!)
    .filter((name) => name !== "help");
  return names
    .sort()
    .map((name) => {
      const text = help(name);
      return [text.split("\n")[0], ...(text.match(/^ {2}(-\w, )?--[\w-]+( [<[][^>\]]+[>\]])?/gm) ?? []).sort()].join(
        "\n",
      );
    })
    .join("\n");
}

test("the public API and the command line are as in the snapshot, and hold no `any`", async () => {
  const types = `${surface("index.d.ts")}\n\n${surface("testing.d.ts")}`;
  expect(types).toContain("function defineController");
  expect(types).not.toMatch(/\bany\b/);
  await expect(`${types}\n\n${commands()}\n`).toMatchFileSnapshot("api.txt");
});
