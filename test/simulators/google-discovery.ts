/** Holds a call and its reply to Google's discovery document for Compute Engine. */
import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import type { Call } from "../../src/simulators/server.js";
import { upstreamFile } from "../support/cluster.js";

interface Node {
  $ref?: string;
  type?: string;
  pattern?: string;
  enum?: string[];
  properties?: Record<string, Node>;
  additionalProperties?: Node;
  items?: Node;
}

interface Method {
  httpMethod: string;
  path: string;
  parameters: Record<string, Node & { location: string }>;
  request?: Node;
  response?: Node;
}

interface Discovery {
  schemas: Record<string, Node>;
  resources: Record<string, { methods: Record<string, Method> }>;
}

/** Discovery leaves patterns unanchored and objects open. Here an unknown field is a mistake. */
function toJsonSchema({ $ref, type, pattern, enum: values, properties, additionalProperties, items }: Node): object {
  if ($ref) return { $ref };
  const fields = Object.entries(properties ?? {}).map(([name, node]) => [name, toJsonSchema(node)]);
  return {
    ...(type !== "any" && { type }),
    ...(pattern && { pattern: `^(?:${pattern})$` }),
    ...(values && { enum: values }),
    ...(items && { items: toJsonSchema(items) }),
    ...(properties && { properties: Object.fromEntries(fields), additionalProperties: false }),
    ...(additionalProperties && { additionalProperties: toJsonSchema(additionalProperties) }),
  };
}

/** Returns what is wrong with a call. Error replies are not checked, as the document does not describe them. */
export function discoveryChecker(): (call: Call) => string[] {
  const discovery: Discovery = JSON.parse(readFileSync(upstreamFile("api/compute.v1.subset.json"), "utf8"));
  const ajv = new Ajv({ allErrors: true });
  for (const [name, node] of Object.entries(discovery.schemas)) ajv.addSchema(toJsonSchema(node), name);
  const methods = Object.values(discovery.resources).flatMap((resource) => Object.values(resource.methods));

  return ({ method, url, body, reply }) => {
    const problems: string[] = [];
    const check = (what: string, node: Node | undefined, value: unknown) => {
      if (!node) return void (value !== undefined && problems.push(`unexpected ${what}`));
      if (!ajv.validate(node.$ref ?? toJsonSchema(node), value)) problems.push(`${what}: ${ajv.errorsText()}`);
    };
    const match = ({ path }: Method) =>
      new RegExp(`^/compute/v1/${path.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`).exec(url.pathname);
    const found = methods.find((each) => each.httpMethod === method && match(each));
    if (!found) return [`${method} ${url.pathname}: no such method`];
    for (const [name, value] of [...Object.entries(match(found)?.groups ?? {}), ...url.searchParams]) {
      const parameter = found.parameters[name];
      check(`parameter ${name}`, parameter, parameter?.type === "integer" ? Number(value) : value);
    }
    check("request", found.request, body);
    if (reply?.status === 200) check("reply", found.response, reply.body);
    return problems.map((problem) => `${method} ${url.pathname}: ${problem}`);
  };
}
