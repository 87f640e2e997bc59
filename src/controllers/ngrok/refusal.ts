/**
 * When ngrok refuses a policy it goes on serving the one before, which may let in someone who was just shut out.
 * So a refused policy is written again with the paths of the Ingresses at fault denied.
 */
import { isDeepStrictEqual } from "node:util";
import { OutsideError, z } from "../../index.js";
import { isRefusal } from "./client.js";
import { isRouteRule, policyOf } from "./host-policy.js";
import { DENY, type Rule, type TrafficPolicy } from "./traffic-policy.js";

export const DENY_ALL: TrafficPolicy = { on_http_request: [{ name: "policy refused", actions: [DENY] }] };

const StoredRules = z.array(z.looseObject({ expressions: z.array(z.string()).optional() })).default([]);
/** What is stored may be anything that someone put there by hand. */
const Stored = z
  .object({ on_http_request: StoredRules, on_http_response: StoredRules })
  .catch({ on_http_request: [], on_http_response: [] });

/** The same routes, with nothing but a denial for those of `ingresses`. */
export function withheld(policy: TrafficPolicy, ingresses: readonly string[]): TrafficPolicy {
  const isKept = ({ name = "" }: Rule) => !ingresses.includes(name);
  const request = policy.on_http_request.flatMap((rule, index, all): Rule[] => {
    if (isKept(rule)) return [rule];
    const test = rule.expressions?.slice(0, 1);
    const isFirst = all[index - 1]?.expressions?.[0] !== test?.[0] || all[index - 1]?.name !== rule.name;
    return isFirst ? [{ name: rule.name, expressions: test, actions: [DENY] }] : [];
  });
  return policyOf(policy.on_tcp_connect ?? [], request, policy.on_http_response?.filter(isKept) ?? []);
}

/** The Ingresses that have a rule which ngrok has not accepted before. Path tests are ours, and are not compared. */
export function unproven(policy: TrafficPolicy, stored: unknown): string[] {
  const accepted = Stored.parse(stored);
  const gist = (rule: { expressions?: string[] | undefined }) => ({ ...rule, expressions: rule.expressions?.slice(1) });
  const names = (["on_http_request", "on_http_response"] as const).flatMap((phase) =>
    (policy[phase] ?? [])
      .filter((rule) => isRouteRule(rule) && !accepted[phase].some((each) => isDeepStrictEqual(gist(each), gist(rule))))
      .map(({ name }) => name as string),
  );
  return [...new Set(names)];
}

/** Stores as much of a refused policy as ngrok takes, denying the rest, and returns the error to report. */
export async function failClosed(
  policy: TrafficPolicy,
  stored: unknown,
  refusal: OutsideError,
  write: (policy: TrafficPolicy) => Promise<unknown>,
): Promise<OutsideError> {
  let current = stored;
  const accepts = async (candidate: TrafficPolicy) => {
    try {
      if (!isDeepStrictEqual(candidate, current)) await write(candidate);
      current = candidate;
      return true;
    } catch (error) {
      if (isRefusal(error)) return false;
      throw error;
    }
  };
  const report = (outcome: string) =>
    new OutsideError("final", `${outcome}: ${refusal.message}`, { reason: "PolicyRefused", cause: refusal });

  const suspects = unproven(policy, stored);
  if (suspects.length === 0 || !(await accepts(withheld(policy, suspects)))) {
    const closed = await accepts(DENY_ALL);
    return report(
      `ngrok refused the policy, so ${closed ? "the whole host is denied" : "the old one is still in force"}`,
    );
  }
  let denied = suspects;
  for (const name of suspects) {
    const rest = denied.filter((other) => other !== name);
    if (rest.length > 0 && (await accepts(withheld(policy, rest)))) denied = rest;
  }
  return report(`ngrok refused the rules of Ingress ${denied.join(", ")}, whose paths are denied`);
}
