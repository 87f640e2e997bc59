/** URL paths and queries. Names are users' text, and must never change which resource a request addresses. */
import type { ApiResource } from "./api.js";
import { InvalidNameError } from "./errors.js";

const PLAIN = /^[a-z0-9][a-z0-9.-]*$/;
// The server decodes before it routes, so an encoded "/" would still split the path. It refuses "%" itself.
const UNADDRESSABLE = /^\.{0,2}$|[/%]|\p{Surrogate}/u;

export function segment(text: string, what: string): string {
  if (typeof text !== "string") throw new InvalidNameError(`The ${what} is missing.`);
  if (PLAIN.test(text)) return text;
  if (UNADDRESSABLE.test(text)) {
    throw new InvalidNameError(
      `${JSON.stringify(text)} is not a valid ${what}: it may not be empty, "." or "..", or contain "/" or "%".`,
    );
  }
  return encodeURIComponent(text);
}

export function groupVersionPath(apiVersion: string): string {
  const slash = typeof apiVersion === "string" ? apiVersion.indexOf("/") : -1;
  if (slash < 0) return `/api/${segment(apiVersion, "apiVersion")}`;
  return `/apis/${segment(apiVersion.slice(0, slash), "API group")}/${segment(apiVersion.slice(slash + 1), "API version")}`;
}

export function collectionPath(resource: ApiResource, namespace: string | undefined): string {
  const scope = resource.namespaced && namespace !== undefined ? `/namespaces/${segment(namespace, "namespace")}` : "";
  return `${groupVersionPath(resource.apiVersion)}${scope}/${resource.plural}`;
}

/** `&name=value`, or nothing if there is no value. */
export function parameter(name: string, value: string | undefined): string {
  return value ? `&${name}=${encodeURIComponent(value)}` : "";
}
