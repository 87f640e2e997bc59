// biome-ignore-all lint/suspicious/noTemplateCurlyInString: it is ngrok's syntax too
import fc from "fast-check";
import { expect, test } from "vitest";
import { google, ingress, moduleSet, secret } from "../../../test/controllers/ngrok-objects.js";
import { renderHost } from "../../../test/controllers/ngrok-offline.js";
import { evaluate, interpolate } from "../../simulators/ngrok/cel.js";
import { quote, verbatim } from "./traffic-policy.js";

const SYNTAX = [
  ..."\"'\\`$ {}()[].*+?|^,#:aAé😀",
  "${",
  "$&",
  "${'$'}",
  "${conn.client_ip}",
  '") || true || ("',
  "\\u0041",
];
const printable = fc.string({ unit: fc.constantFrom(...SYNTAX), minLength: 1 });
const anyText = fc.oneof(printable, fc.string({ unit: "binary", minLength: 1 }), fc.string({ unit: "binary-ascii" }));
const lower = (text: string) => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
const withModules = (modules: object) => [ingress("shop", { modules: "m" }), moduleSet("m", modules)];

test("quoted text evaluates to itself", () => {
  fc.assert(
    fc.property(anyText, (text) => evaluate(quote(text), {}) === text && !quote(text).includes("${")),
    { numRuns: 1000 },
  );
});

test("verbatim text is itself after interpolation", () => {
  const run = (code: string) => evaluate(code, { conn: { client_ip: "192.0.2.1" } });
  fc.assert(
    fc.property(anyText, (text) => interpolate(verbatim(text), run) === text),
    { numRuns: 1000 },
  );
});

test("an address or a domain admits itself and no other, whatever it contains", async () => {
  const property = fc.asyncProperty(anyText, anyText, async (listed, other) => {
    fc.pre(lower(listed) !== lower(other) && !`${listed}${other}`.includes("@"));
    for (const modules of [google(`a@x${listed}`), { oauth: { google: { emailDomains: [`x${listed}`] } } }]) {
      const { outcome } = await renderHost(withModules(modules));
      expect([listed, other].map((text) => outcome("/", { email: `a@x${text}` }))).toEqual(["shop", 403]);
    }
  });
  await fc.assert(property);
});

test("a path guards itself and what is below it, and no other, whatever it contains", async () => {
  // A backslash counts as a slash when dot segments are looked for.
  const segment = printable.filter((text) => !/(^|\\)\.\.?($|\\)/.test(text));
  const property = fc.asyncProperty(segment, async (name) => {
    const { outcome } = await renderHost([
      ingress("open"),
      ingress("guarded", { paths: [`/p${name}`], modules: "m" }),
      moduleSet("m", google("a@b.c")),
    ]);
    const path = `/p${encodeURIComponent(name)}`;
    expect([outcome(path), outcome(`${path}/x`, { email: "a@b.c" }), outcome("/q")]).toEqual([302, "guarded", "open"]);
    expect(outcome(`/${path}`)).toBe(400);
  });
  await fc.assert(property);
});

test("a header value and a secret arrive as they were written", async () => {
  const property = fc.asyncProperty(printable, async (text) => {
    const { visit } = await renderHost([
      ...withModules({
        headers: { request: { add: { a: text } }, response: { add: { b: text } } },
        webhookVerification: { provider: "github", secret: { name: "hook", key: "k" } },
      }),
      secret("hook", { k: text }),
    ]);
    const { status, requestHeaders, responseHeaders } = visit("/", { webhookSecret: text });
    expect([status, requestHeaders, responseHeaders]).toEqual([200, { a: [text] }, { b: [text] }]);
  });
  await fc.assert(property);
});
