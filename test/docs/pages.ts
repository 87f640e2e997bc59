import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../cli/support.js";

/** The text of each file under `folder` whose path matches, by that path from the repository's root. */
export function filesIn(folder: string, pattern: RegExp): Map<string, string> {
  const paths = readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }).map((name) =>
    join(folder, name),
  );
  return new Map(
    paths.filter((path) => pattern.test(path)).map((path) => [path, readFileSync(join(ROOT, path), "utf8")]),
  );
}

export const PAGES = filesIn("docs", /\.md$/).set("README.md", readFileSync(join(ROOT, "README.md"), "utf8"));
