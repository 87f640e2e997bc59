/** Puts the routes of one host together into its Traffic Policy. */
import { shortHash } from "./hash.js";
import type { TlsRules, Treatment } from "./modules.js";
import { ambiguityExpression, byPrecedence, covers, isCatchAll, matchExpression, type PathMatch } from "./paths.js";
import { type Action, action, DENY, type Rule, respond, type TrafficPolicy } from "./traffic-policy.js";

export interface Route {
  /** The Ingress that it comes from. */
  ingress: string;
  match: PathMatch;
  /** `undefined`: the path is denied. */
  treatment: Treatment | undefined;
  /** The internal endpoint. `undefined`: the backend cannot be reached. */
  forwardTo: string | undefined;
}

/**
 * A route's rules are named after its Ingress, and have its path test as their first expression. `refusal.ts` relies
 * on both. Other rules' names have a space, which no Ingress's can.
 */
export const isRouteRule = ({ name }: Rule): boolean => name !== undefined && !name.includes(" ");

const ORIGINAL_PATH = "throughline_path";

const actionsOf = (route: Route) => route.treatment?.access.flatMap(({ actions }) => actions) ?? [];
const isLogin = ({ type, config }: Action) => (type === "oauth" || type === "openid-connect") && !config?.auth_id;

function loginId({ type, config = {} }: Action): string {
  return shortHash([type, config.provider, config.issuer_url, config.client_id, config.scopes], 12);
}

/** Gives each login but the host's first a cookie of its own, so that a session with one never counts for another. */
function withOwnCookies(rules: Rule[], first: Action | undefined): Rule[] {
  const separate = (each: Action): Action =>
    first && isLogin(each) && loginId(each) !== loginId(first)
      ? { ...each, config: { ...each.config, auth_id: loginId(each) } }
      : each;
  return rules.map((rule) => ({ ...rule, actions: rule.actions.map(separate) }));
}

function scoped(route: Route, test: string, rules: readonly Rule[]): Rule[] {
  return rules.map(({ expressions = [], actions }) => ({
    name: route.ingress,
    expressions: [test, ...expressions],
    actions,
  }));
}

/** They end in an action that answers, so that a request never falls through to a shorter path. */
function requestRules({ treatment, forwardTo }: Route): Rule[] {
  if (!treatment) return [{ actions: [DENY] }];
  const answer = forwardTo
    ? action("forward-internal", { url: forwardTo })
    : respond(503, "This path has no backend at the moment.");
  return [...treatment.access, ...treatment.request, { actions: [answer] }];
}

/** Nothing ends the response phase early, so the test also rules out the paths that took precedence. */
function responseRules(route: Route, earlier: readonly Route[]): Rule[] {
  if (!route.treatment?.response.length) return [];
  const taken = earlier.filter(({ match }) => covers(route.match, match));
  const [own, ...others] = [route, ...taken].map(({ match }) => matchExpression(match, "req.url.path"));
  return scoped(route, [own, ...others.map((test) => `!(${test})`)].join(" && "), route.treatment.response);
}

function handshakeRules({ minVersion, authorities }: TlsRules): Rule[] {
  if (!minVersion && authorities.length === 0) return [];
  const terminate = action("terminate-tls", {
    min_version: minVersion,
    mutual_tls_certificate_authorities: authorities.length > 0 ? authorities : undefined,
  });
  return [{ name: "TLS settings", actions: [terminate] }];
}

/** `routes` come oldest Ingress first, and no two have the same match. */
export function hostPolicy(routes: readonly Route[], tls: TlsRules): TrafficPolicy {
  const ordered = routes.toSorted((a, b) => byPrecedence(a.match, b.match));
  const actions = routes.flatMap(actionsOf);
  const request: Rule[] = [];
  if (!ordered.every(({ match }) => isCatchAll(match))) {
    const guarded = ordered.filter(({ treatment }) => treatment?.access.length !== 0).map(({ match }) => match);
    const actions = [respond(400, "This path is ambiguous.")];
    request.push({ name: "ambiguous paths", expressions: [ambiguityExpression(guarded)], actions });
  }
  // A rewritten request must stay with the route that it came in by.
  const rewrites = actions.some(({ type }) => type === "url-rewrite");
  if (rewrites) {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: ngrok evaluates it
    const vars = [{ [ORIGINAL_PATH]: "${req.url.path}" }];
    request.push({ name: "original path", actions: [action("set-vars", { vars })] });
  }
  const firstLogin = actions.find(isLogin);
  for (const route of ordered) {
    const test = matchExpression(route.match, rewrites ? `vars.${ORIGINAL_PATH}` : "req.url.path");
    request.push(...scoped(route, test, withOwnCookies(requestRules(route), firstLogin)));
  }
  request.push({ name: "no route", actions: [respond(404, "No Ingress has this path.")] });
  return policyOf(
    handshakeRules(tls),
    request,
    ordered.flatMap((route, index) => responseRules(route, ordered.slice(0, index))),
  );
}

/** Leaves out the phases that have no rules. */
export function policyOf(handshake: Rule[], request: Rule[], response: Rule[]): TrafficPolicy {
  return {
    ...(handshake.length > 0 && { on_tcp_connect: handshake }),
    on_http_request: request,
    ...(response.length > 0 && { on_http_response: response }),
  };
}
