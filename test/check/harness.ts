/** Runs `throughline check` as a user would, on CRDs and samples that it writes to a temporary folder. */
import { execFile } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Report } from "../../src/check/report/types.js";
import { guardedFolder } from "../../src/cluster/guard.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist/cli/main.js");

/** Test files share this module, so the folder goes with the process. */
const folder = guardedFolder(join(tmpdir(), "throughline-check-test-")).path;
let files = 0;

/** A path in the temporary folder, holding `documents` if any are given. */
export function file(...documents: unknown[]): string {
  const path = join(folder, `${++files}.yaml`);
  const texts = documents.map((document) => (typeof document === "string" ? document : JSON.stringify(document)));
  if (documents.length > 0) writeFileSync(path, texts.join("\n---\n"));
  return path;
}

export function operator(name: string, ...args: string[]): string[] {
  return [process.execPath, join(ROOT, `test/check/operators/${name}.mjs`), ...args];
}

export function crd(
  kind: string,
  properties: object,
  { scope = "Namespaced", required = [] as string[] } = {},
): object {
  const plural = `${kind.toLowerCase()}s`;
  const status = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const openAPIV3Schema = { type: "object", properties: { spec: { type: "object", properties, required }, status } };
  const version = {
    name: "v1",
    served: true,
    storage: true,
    subresources: { status: {} },
    schema: { openAPIV3Schema },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.example.test` },
    spec: { group: "example.test", scope, names: { kind, plural }, versions: [version] },
  };
}

export function sample(kind: string, spec: object): object {
  return { apiVersion: "example.test/v1", kind, metadata: { name: "shop" }, spec };
}

export const text = { type: "string" };

const SITE_FIELDS = {
  image: text,
  port: { type: "integer" },
  annotations: { type: "object", additionalProperties: text },
  greeting: text,
  theme: text,
  tier: { type: "string", minLength: 1 },
  debug: { type: "boolean" },
  secretName: text,
  metrics: { type: "object", properties: { enabled: { type: "boolean" }, path: text } },
};
export type SiteField = keyof typeof SITE_FIELDS;

/** The flags for a Site that has `image` and these fields. Default: all. */
export function site(fields = Object.keys(SITE_FIELDS) as SiteField[]): string[] {
  const properties = Object.fromEntries(["image" as const, ...fields].map((name) => [name, SITE_FIELDS[name]]));
  return [
    "--crd",
    file(crd("Site", properties, { required: ["image"] })),
    "--sample",
    file(sample("Site", { image: "example.com/web:1.0" })),
  ];
}

export interface Result {
  status: number;
  stdout: string;
  stderr: string;
  report: Report;
  /** Each finding as `kind field`. */
  found: string[];
}

/** The test operators answer at once, so they need less patience than the default. */
export function check(
  flags: string[],
  command: string[],
  config: object = { patience: "2s" },
  env = {},
): Promise<Result> {
  const json = file();
  const args = [CLI, "check", ...flags, "--config", file(config), "--json", json, "--", ...command];
  return new Promise((resolve) => {
    execFile(
      process.execPath,
      args,
      { cwd: ROOT, env: { ...process.env, NO_COLOR: "1", ...env } },
      (error, stdout, stderr) => {
        const written = existsSync(json) && readFileSync(json, "utf8");
        const report: Report = written ? JSON.parse(written) : undefined;
        const found = report?.findings.map(({ kind, field }) => `${kind} ${field}`).sort();
        resolve({ status: Number(error?.code ?? 0), stdout, stderr, report, found });
      },
    );
  });
}
