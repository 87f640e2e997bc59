/** Reads a Traffic Policy as strictly as ngrok's action reference describes it. */
import { parse } from "yaml";
import { z } from "zod";
import { parseDuration } from "../../schema/duration.js";
import { check, interpolate } from "./cel.js";
import { NgrokError } from "./errors.js";

const strings = z.array(z.string());
const duration = z.string().regex(/^(\d+(\.\d+)?(ms|s|m|h))+$/, { abort: true });
const shortDuration = duration.refine((text) => parseDuration(text) >= 1000 && parseDuration(text) <= 120_000);
const headers = z.record(z.string(), z.string()).refine((map) => Object.keys(map).length <= 10, "at most 10 headers");
const login = {
  auth_id: z.string(),
  client_id: z.string(),
  client_secret: z.string(),
  scopes: strings,
  max_session_duration: duration,
  userinfo_refresh_interval: duration,
  allow_cors_preflight: z.boolean(),
};
const optional = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
const action = <Type extends string, Config extends z.ZodType>(type: Type, config: Config) =>
  z.strictObject({ type: z.literal(type), config: z.preprocess((given) => given ?? {}, config) });

const deny = action("deny", optional({ status_code: z.int() }));
const restrictIps = action("restrict-ips", optional({ enforce: z.boolean(), ip_policies: strings, allow: strings }));
const inEitherHttpPhase = [
  restrictIps,
  action("add-headers", z.strictObject({ headers: headers.refine((map) => Object.keys(map).length > 0) })),
  action("remove-headers", z.strictObject({ headers: strings.min(1).max(10) })),
  action("custom-response", optional({ status_code: z.int(), body: z.string(), headers })),
  action("set-vars", z.strictObject({ vars: z.array(z.record(z.string(), z.unknown())) })),
  action("log", z.strictObject({ metadata: z.record(z.string(), z.unknown()) })),
] as const;

const ConnectAction = z.discriminatedUnion("type", [
  deny,
  restrictIps,
  action(
    "terminate-tls",
    optional({ min_version: z.enum(["1.2", "1.3"]), mutual_tls_certificate_authorities: strings }),
  ),
]);
const RequestAction = z.discriminatedUnion("type", [
  ...inEitherHttpPhase,
  deny,
  action("forward-internal", z.strictObject({ url: z.url({ hostname: /\.internal$/ }) })),
  action(
    "oauth",
    optional({ ...login, idle_session_timeout: duration }).extend({
      provider: z.enum(["amazon", "facebook", "github", "gitlab", "google", "linkedin", "microsoft", "twitch"]),
    }),
  ),
  action("openid-connect", optional({ ...login, idle_session_duration: duration }).extend({ issuer_url: z.url() })),
  action(
    "verify-webhook",
    // A few of ngrok's providers, so that there are others to refuse.
    optional({ secret: z.string() }).extend({
      provider: z.enum(["github", "gitlab", "shopify", "slack", "sns", "stripe", "twilio", "zoom"]),
    }),
  ),
  action(
    "circuit-breaker",
    optional({
      volume_threshold: z.int().min(1).max(2e9),
      window_duration: shortDuration,
      tripped_duration: shortDuration,
    }).extend({ error_threshold: z.number().min(0).max(1) }),
  ),
  action("rate-limit", z.looseObject({ capacity: z.int(), rate: duration })),
  action("url-rewrite", z.strictObject({ from: z.string(), to: z.string() })),
]);
const ResponseAction = z.discriminatedUnion("type", [
  ...inEitherHttpPhase,
  action("compress-response", optional({ algorithms: strings })),
]);

const rules = <Action extends z.ZodType>(each: Action) =>
  z
    .array(
      z.strictObject({ name: z.string().optional(), expressions: strings.default([]), actions: z.array(each).min(1) }),
    )
    .default([]);

const Document = z.strictObject({
  on_tcp_connect: rules(ConnectAction),
  on_http_request: rules(RequestAction),
  on_http_response: rules(ResponseAction),
});

export type Policy = z.output<typeof Document>;
export type PolicyAction = Policy[keyof Policy][number]["actions"][number];

const TERMINATING = ["custom-response", "deny", "forward-internal"];

function read(text: string): Policy {
  const result = Document.safeParse(text.startsWith("{") ? JSON.parse(text) : parse(text));
  if (!result.success) {
    throw new Error(result.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "));
  }
  for (const rule of Object.values(result.data).flat()) {
    for (const expression of rule.expressions) check(expression);
    interpolate(rule.actions, check);
  }
  return result.data;
}

/** Throws the `NgrokError` with which the API refuses it. */
export function parsePolicy(text: string): Policy {
  let policy: Policy;
  try {
    policy = read(text);
  } catch (error) {
    throw new NgrokError(400, 18002, `The traffic policy is invalid: ${(error as Error).message.split("\n")[0]}`);
  }
  const answers = policy.on_http_request.some(
    ({ expressions, actions }) => expressions.length === 0 && actions.some(({ type }) => TERMINATING.includes(type)),
  );
  if (!answers) throw new NgrokError(400, 6029, "A cloud endpoint's policy must end in a terminating action.");
  return policy;
}
