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

/** The folders of `controllers/`. */
export const BUNDLED: readonly string[] = ["pulp", "cockroach", "kuadrant", "ngrok", "managed-certs"];
