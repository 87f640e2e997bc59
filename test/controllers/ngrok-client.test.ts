import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { NgrokClient } from "../../src/controllers/ngrok/client.js";
import { Authtoken, CloudEndpoint, ReservedDomain } from "../../src/controllers/ngrok/resources.js";
import type { KubeObject } from "../../src/schema/object.js";
import { type NgrokSimulatorOptions, startNgrokSimulator } from "../../src/simulators/ngrok/index.js";
import { serve } from "../../src/simulators/server.js";
import { hasUpstream, upstreamFile } from "../support/cluster.js";
import { google, HOST, ingress, moduleSet } from "./ngrok-objects.js";
import { OFFICE, renderHost } from "./ngrok-offline.js";

async function start(options: NgrokSimulatorOptions = {}) {
  const ngrok = await startNgrokSimulator(options);
  onTestFinished(() => ngrok.stop());
  const client = new NgrokClient(ngrok.env as any, { fetch, spend: async () => {}, conceal() {} });
  ngrok.account.reserveDomain({ domain: HOST });
  return { ngrok, client };
}

const request = <T>(properties: T) => ({ properties, mark: "mark", stableName: "", requestId: "" });
const endpointOf = async (...objects: KubeObject[]) => (await renderHost(objects)).body("CloudEndpoint");

test("a listing takes in every page", async () => {
  const { ngrok, client } = await start({ pageSize: 2 });
  for (const name of "abcd") ngrok.account.reserveDomain({ domain: `${name}.ngrok.app` });
  expect(new Set((await ReservedDomain.find(client)).map(({ id }) => id)).size).toBe(5);
  expect(ngrok.calls).toHaveLength(3);
});

test("a next page at another origin is not sent the key", async () => {
  const { ngrok, client } = await start();
  const other = await serve(() => ({ status: 200, body: { reserved_domains: [] } }));
  onTestFinished(() => other.stop());
  const body = { reserved_domains: [], next_page_uri: `${other.url}/reserved_domains?limit=7` };
  ngrok.inject({ times: 1, fault: { status: 200, body } });
  expect(await ReservedDomain.find(client)).toHaveLength(1);
  expect(other.calls).toEqual([]);

  ngrok.inject({ fault: { status: 200, body } });
  await expect(ReservedDomain.find(client)).rejects.toThrow("circle");
});

test.each([
  [{ status: 200, body: { something: "else" } }, "transient"],
  [{ status: 503 }, "transient"],
  [{ status: 429, body: { error_code: "ERR_NGROK_226" } }, "rate-limited"],
  [{ status: 400, body: { error_code: "ERR_NGROK_446" } }, "in-use"],
  [{ status: 403, body: { error_code: "ERR_NGROK_203" } }, "final"],
])("the reply %j is a failure that is %s, and never an empty list", async (fault, failure) => {
  const { ngrok, client } = await start();
  ngrok.inject({ fault });
  await expect(CloudEndpoint.find(client)).rejects.toMatchObject({ failure });
});

test("a mark on an agent's endpoint is not believed", async () => {
  const { ngrok, client } = await start();
  const config = { version: 3, endpoints: [{ url: "https://a.internal", upstream: { url: "http://a" } }] };
  ngrok.account.startAgent(JSON.stringify(config), ngrok.account.createCredential({}).token);
  ngrok.account.endpoints[0]!.metadata = "mark";
  expect(await CloudEndpoint.find(client)).toEqual([]);
});

describe("a policy that ngrok refuses", () => {
  const unknownIps = { ipRestriction: { policies: [OFFICE] } };
  const host = (admin: object, shop: object = {}) =>
    endpointOf(
      ingress("admin", { paths: ["/admin", "=/x"], modules: "admin" }),
      ingress("shop", { modules: "shop" }),
      moduleSet("admin", admin),
      moduleSet("shop", shop),
    );

  test("closes the paths at fault, lands the others' edits, and is not written twice", async () => {
    const { ngrok, client } = await start();
    const statuses = () => ["/admin", "/x", "/"].map((path) => ngrok.visit(`https://${HOST}${path}`).status);
    const update = async (properties: any) =>
      CloudEndpoint.update!(client, (await CloudEndpoint.find(client))[0]!, properties);
    await CloudEndpoint.create(client, request(await host({})));
    expect(statuses()).toEqual([200, 200, 200]);

    await expect(update(await host(unknownIps))).rejects.toThrow(/Ingress admin, whose paths are denied.*no IP policy/);
    expect(statuses()).toEqual([403, 403, 200]);

    const edited = await host(unknownIps, google("a@b.c"));
    await expect(update(edited)).rejects.toMatchObject({ failure: "final", reason: "PolicyRefused" });
    expect(statuses()).toEqual([403, 403, 302]);

    const before = ngrok.calls.length;
    await expect(update(edited)).rejects.toThrow("Ingress admin,");
    expect(ngrok.calls.slice(before).map(({ reply }) => reply?.status)).toEqual([200, 400]);
  });

  test("on creation gives a closed endpoint, and then serves the Ingresses that are not at fault", async () => {
    const { ngrok, client } = await start();
    const properties = await host(unknownIps);
    const created = await CloudEndpoint.create(client, request(properties));
    expect(ngrok.visit(`https://${HOST}/`).status).toBe(403);
    await expect(CloudEndpoint.update!(client, created!, properties)).rejects.toThrow("Ingress admin,");
    expect(["/admin", "/"].map((path) => ngrok.visit(`https://${HOST}${path}`).status)).toEqual([403, 200]);
  });

  test("closes the whole host if no Ingress alone is at fault, and owns up if even that is refused", async () => {
    const { ngrok, client } = await start();
    const created = await CloudEndpoint.create(client, request(await host({})));
    const update = async () => CloudEndpoint.update!(client, created!, await host(google("a@b.c")));
    ngrok.inject({ on: "write", times: 5, fault: { status: 400, body: { error_code: "ERR_NGROK_18002" } } });
    await expect(update()).rejects.toThrow("the old one is still in force");
    await expect(update()).rejects.toThrow("the whole host is denied");
    expect(ngrok.visit(`https://${HOST}/`).status).toBe(403);
  });
});

describe.skipIf(!hasUpstream)("against ngrok's OpenAPI description", () => {
  /** Objects are closed, so that a misspelt field fails. The description leaves out that a field may be null. */
  const closed = (_key: string, value: any) =>
    value?.type === "object" && value.properties ? { ...value, additionalProperties: false } : value;
  const withoutNulls = (body: unknown) => JSON.parse(JSON.stringify(body), (_key, value) => value ?? undefined);

  test("every kind of request that the client makes is valid, and so is the simulator's reply", async () => {
    const { ngrok, client } = await start({ pageSize: 1 });
    const properties = await endpointOf(ingress("shop"));
    const domain = await ReservedDomain.create(client, request({ domain: "shop.example.com" }));
    const endpoint = await CloudEndpoint.create(client, request(properties));
    const token = await Authtoken.create(client, request({ acl: ["bind:*.a.internal"], serial: 2 }));
    expect([endpoint?.properties, token?.properties.serial]).toEqual([properties, 2]);
    const config = { version: 3, endpoints: [{ url: "https://x.a.internal", upstream: { url: "http://a" } }] };
    ngrok.account.startAgent(JSON.stringify(config), token!.state.token!);
    await CloudEndpoint.update!(client, endpoint!, properties);
    await Authtoken.update!(client, token!, token!.properties);
    for (const kind of [ReservedDomain, CloudEndpoint, Authtoken]) await kind.find(client);
    await CloudEndpoint.delete(client, endpoint!);
    await ReservedDomain.delete(client, domain!);
    await Authtoken.delete(client, token!);

    const { paths, components } = parse(readFileSync(upstreamFile("api/ngrok.openapi.yaml"), "utf8"));
    const ajv = new Ajv({ strict: false, validateSchema: false });
    ajv.addSchema({ components: JSON.parse(JSON.stringify(components), closed) }, "api");
    const errorsIn = (described: any, body: unknown) =>
      ajv.validate(`api${described.content["application/json"].schema.$ref}`, body) ? [] : ajv.errors;
    const operations = new Set<string>();
    for (const { method, url, body, reply } of ngrok.calls) {
      const operation = paths[url.pathname.replace(/(?<=.\/).*/, "{id}")][method.toLowerCase()];
      operations.add(operation.operationId);
      const parameters = operation.parameters.map(({ name }: any) => name);
      expect(parameters).toEqual(expect.arrayContaining([...url.searchParams.keys()]));
      expect(Object.keys(operation.responses)).toContain(String(reply!.status));
      if (body) expect(errorsIn(operation.requestBody, body)).toEqual([]);
      if (reply!.body) expect(errorsIn(operation.responses[reply!.status], withoutNulls(reply!.body))).toEqual([]);
    }
    expect(operations.size).toBe(11);
  });
});
