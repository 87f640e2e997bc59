/** A module hook that sends `import "throughline"` to this copy, wherever the importer is. */
import type { ResolveHook } from "node:module";

const ENTRY = new URL("../index.js", import.meta.url).href;

export const resolve: ResolveHook = (specifier, context, next) =>
  next(specifier === "throughline" ? ENTRY : specifier, context);
