/** The Traffic Policy document, and how text is put into it so that it stays text. */

export interface Action {
  type: string;
  config?: Record<string, unknown> | undefined;
}

/** Its actions run if all of its expressions hold. */
export interface Rule {
  name?: string | undefined;
  expressions?: string[] | undefined;
  actions: Action[];
}

export interface TrafficPolicy {
  on_tcp_connect?: Rule[] | undefined;
  on_http_request: Rule[];
  on_http_response?: Rule[] | undefined;
}

export const DENY: Action = { type: "deny", config: { status_code: 403 } };

export function respond(status: number, body: string): Action {
  return { type: "custom-response", config: { status_code: status, body, headers: { "content-type": "text/plain" } } };
}

/** A CEL string literal. Each escape that JSON writes means the same in CEL. */
export function quote(text: string): string {
  return JSON.stringify(text).replaceAll("${", "\\u0024{");
}

/** For a config field in which ngrok evaluates `${…}`. It has no escape, so an expression yields the dollar sign. */
export function verbatim(text: string): string {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: ngrok evaluates it
  return text.replaceAll("${", () => "${'$'}{");
}

/** Leaves out what is `undefined`, so that a policy equals what the service gives back. */
export function action(type: string, config: Record<string, unknown>): Action {
  return { type, config: Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined)) };
}
