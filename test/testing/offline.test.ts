import { describe, expect, expectTypeOf, test } from "vitest";
import {
  ConfigMap,
  Deployment,
  defineController,
  defineKind,
  Ingress,
  Service,
  ServiceAccount,
  z,
} from "../../src/index.js";
import { assertEveryFieldHasEffect, render } from "../../src/testing.js";
import { App, app, DnsRecord } from "../explain/app.js";
import { core, loginOf } from "../explain/support.js";

const web = (spec: object) => ({ metadata: { name: "web" }, spec });

describe("render", () => {
  test("gives typed children, patches, outside resources and status, with the schema's defaults", async () => {
    const objects = [core("ConfigMap", "settings", { data: { color: "red" } }), loginOf("pa55word")];
    const rendered = await render(
      app,
      web({ settings: "settings", login: "login", account: "robot", host: "a.test" }),
      { objects },
    );
    expect(rendered.child(ConfigMap)).toMatchObject({
      metadata: { name: "web", namespace: "default" },
      data: { color: "red", plain: "pa55word" },
    });
    expect(rendered.child(Deployment, "web").spec?.replicas).toBe(1);
    expect(rendered.patch(ServiceAccount).metadata?.annotations).toEqual({ "used-by": "web" });
    expect(rendered.outside(DnsRecord).host).toBe("a.test");
    expect(rendered.status).toEqual({ url: "http://a.test" });
    expect(rendered.declared).toEqual([
      "ConfigMap default/web",
      "Deployment default/web",
      "patch ServiceAccount default/robot",
      "DnsRecord default",
    ]);
    expectTypeOf(rendered.status.url).toEqualTypeOf<string | undefined>();
    expectTypeOf(rendered.outside(DnsRecord).ttl).toEqualTypeOf<number>();
  });

  test("a mistake in the test says what there is instead", async () => {
    const { child } = await render(app, web({ adopt: "other" }));
    expect(() => child(Service)).toThrow("render declared no Service. It declared ConfigMap default/web, Deployment");
    expect(() => child(ConfigMap)).toThrow("Name one of: ConfigMap default/web, ConfigMap default/other");
    // @ts-expect-error: the compiler refuses it too
    await expect(render(app, { metadata: { name: "web" }, spec: { replicas: "2" } })).rejects.toThrow("spec.replicas");
    await expect(render(app, web({ settings: "none" }))).rejects.toThrow("ConfigMap default/none does not exist");
    await expect(render(app, { ...web({}), apiVersion: "v1", kind: "Pod" })).rejects.toThrow(
      "is for App, and was given Pod",
    );
  });

  test("handles show the children, outside resources, settings and time that are given", async () => {
    const watcher = defineController({
      name: "watcher",
      for: App,
      manages: [Deployment, DnsRecord],
      config: z.object({ ZONE: z.string() }),
      render({ metadata: { name } }, ctx) {
        const pods = ctx.manage(Deployment, { metadata: { name } });
        const dns = ctx.manage(DnsRecord, { host: "new", ttl: 1 }, { replace: "create-first" });
        ctx.renderAgainAt(new Date(ctx.now.getTime() + 1000));
        if (!pods.ready) ctx.report({ reason: "Starting", message: "No pods yet.", severity: "waiting" });
        return { url: `${dns.serving.map(({ id }) => id)}.${ctx.config.ZONE}` };
      },
    });
    await expect(render(watcher, web({}))).rejects.toThrow("set the environment variable ZONE");
    const options = { env: { ZONE: "test" }, now: new Date(0) };
    expect(await render(watcher, web({}), options)).toMatchObject({
      reports: [{ reason: "Starting" }],
      status: { url: ".test" },
      renderAgainAt: new Date(1000),
    });
    const status = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
    const children = [{ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, status }];
    const outside = [{ kind: DnsRecord, found: { id: "old", properties: { host: "old", ttl: 1 }, state: {} } }];
    expect(await render(watcher, web({}), { ...options, children, outside })).toMatchObject({
      reports: [],
      status: { url: "old.test" },
    });
  });

  test("members are filtered and grouped as the runtime would", async () => {
    const hosts = defineController({
      name: "hosts",
      for: Ingress,
      manages: [ConfigMap],
      when: ({ spec }) => spec?.ingressClassName !== "other",
      groupBy: ({ spec }) => spec?.rules?.map(({ host }) => host ?? "") ?? [],
      render({ key, members }, ctx) {
        ctx.manage(ConfigMap, {
          metadata: { name: key },
          data: { members: members.map((m) => m.metadata.name).join() },
        });
      },
    });
    const ingress = (name: string, host: string, ingressClassName = "ours") => ({
      metadata: { name },
      spec: { ingressClassName, rules: [{ host }] },
    });
    const all = [ingress("a", "x"), ingress("b", "y"), ingress("c", "x"), ingress("d", "x", "other")];
    expect((await render(hosts, all, { key: "x" })).child(ConfigMap).data).toEqual({ members: "a,c" });
    await expect(render(hosts, all)).rejects.toThrow('these make "x", "y". Pass one of them as `key`');
    expect((await render(hosts, all.slice(3))).children).toEqual([]);
  });
});

describe("assertEveryFieldHasEffect", () => {
  const Site = defineKind({
    apiVersion: "testing.example.dev/v1",
    kind: "Site",
    spec: z.object({
      size: z.int().max(3).default(3),
      mode: z.enum(["plain", "tls"]).default("plain"),
      secret: z.string().optional(),
      overwritten: z.string().optional(),
      warned: z.string().optional(),
      note: z.string().optional(),
      rules: z.array(z.object({ path: z.string(), weight: z.int().max(5).optional() })).optional(),
    }),
  });
  const site = defineController({
    name: "site",
    for: Site,
    manages: [ConfigMap],
    render({ metadata: { name }, spec }, ctx) {
      ctx.ignore("spec.note");
      if (spec.warned) ctx.report({ severity: "warning", reason: "NoEquivalent", message: spec.warned });
      const data = {
        size: String(spec.size),
        last: spec.overwritten,
        paths: spec.rules?.map(({ path }) => path).join(),
      };
      ctx.manage(ConfigMap, {
        metadata: { name },
        data: { ...data, last: "fixed", tls: spec.mode === "tls" ? `on ${spec.secret}` : undefined },
      });
    },
  });
  // The weight is at its limit, so its changed copy is one that the schema refuses.
  const full = web({ secret: "s", overwritten: "o", warned: "w", note: "n", rules: [{ path: "/", weight: 5 }] });

  test("names the fields that are read and dropped, only warned of, or without effect in these samples", async () => {
    await expect(assertEveryFieldHasEffect(site, full)).rejects.toThrow(
      /No value of these.*\n {2}spec.secret\n {2}spec.overwritten\n {2}spec.warned\n {2}spec.rules\[\*\].weight$/,
    );
  });

  test("passes once some sample shows each field's effect, or it is excepted", async () => {
    const except = ["spec.overwritten", "spec.warned", "spec.rules[*].weight"];
    await expect(
      assertEveryFieldHasEffect(site, [full, web({ mode: "tls", secret: "s" })], { except }),
    ).resolves.toBeUndefined();
  });

  test("fails for a field that no sample sets, a stale exception, and a sample that does not render", async () => {
    const except = ["spec.overwritten", "spec.warned", "spec.rules", "spec.note", "spec.gone"];
    await expect(assertEveryFieldHasEffect(site, web({}), { except })).rejects.toThrow(
      /No sample sets these.*\n {2}spec.secret\n.*no such field:\n {2}spec.gone$/,
    );
    await expect(assertEveryFieldHasEffect(site, [full, web({ size: 4 })])).rejects.toThrow(
      "Sample 2 (default/web) does not render: spec.size",
    );
  });
});
