/** This copy of the package: where it is, and what it bundles. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

interface PackageJson {
  version: string;
  description: string;
  files: string[];
  engines: Record<string, string>;
  devDependencies: Record<string, string>;
}

export const packageRoot: string = fileURLToPath(new URL("../..", import.meta.url));

export const ownPackage = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")) as PackageJson;

export const BUNDLED_MODULES = new Map<string, () => Promise<Record<string, unknown>>>([
  ["pulp", () => import("../controllers/pulp/index.js")],
  ["cockroach", () => import("../controllers/cockroach/index.js")],
  ["kuadrant", () => import("../controllers/kuadrant/index.js")],
  ["ngrok", () => import("../controllers/ngrok/index.js")],
  ["managed-certs", () => import("../controllers/managed-certs/index.js")],
]);

export const BUNDLED: readonly string[] = [...BUNDLED_MODULES.keys()];
