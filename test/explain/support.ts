import { createColors } from "picocolors";
import type { Manifest } from "../../src/schema/documents.js";
import type { KubeObject } from "../../src/schema/object.js";
import { App } from "./app.js";

export const PLAIN = createColors(false);

export const appOf = (spec: object, name = "web", metadata: object = {}): KubeObject => ({
  apiVersion: App.apiVersion,
  kind: "App",
  metadata: { name, ...metadata },
  spec,
});

export const core = (kind: string, name: string, content: object = {}): KubeObject => ({
  apiVersion: "v1",
  kind,
  metadata: { name },
  ...content,
});

export const loginOf = (password: string) => core("Secret", "login", { stringData: { password } });

export const fileOf = (objects: readonly KubeObject[]): Manifest[] =>
  objects.map((object, index) => ({ object, file: "edit.yaml", line: index + 1 }));
