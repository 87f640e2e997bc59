import { afterAll, beforeAll, describe, test } from "vitest";
import { ConfigMap, defineController, defineKind, z } from "../../src/index.js";
import { type Cluster, startCluster } from "../../src/testing.js";

const Note = defineKind({
  apiVersion: "testing.example.dev/v1",
  kind: "Note",
  spec: z.object({ text: z.string(), extra: z.string().optional(), from: z.string().optional() }),
  status: z.object({ length: z.int() }),
});

const notes = defineController({
  name: "note",
  for: Note,
  reads: [ConfigMap],
  manages: [ConfigMap],
  async render({ metadata: { name, annotations }, spec }, ctx) {
    // A slow render, so that a `settled` which only looked at the generation would return too soon.
    await new Promise((resolve) => setTimeout(resolve, 100));
    const source = spec.from ? await ctx.require(ConfigMap, spec.from) : undefined;
    const parts = await ctx.list(ConfigMap, { labels: { "part-of": name } });
    const data = { text: spec.text, extra: spec.extra, quoted: source?.data?.text, mood: annotations?.mood };
    ctx.manage(ConfigMap, { metadata: { name }, data: { ...data, parts: String(parts.length) } });
    return { length: spec.text.length };
  },
});

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster({ controllers: [notes], controllerManager: false });
});
afterAll(() => cluster?.stop());

const dataOf = async (name: string) => (await cluster.get(ConfigMap, name))?.data;

describe.concurrent("startCluster", () => {
  test("an applied edit has landed once it has settled, and a dropped field is gone", async ({ expect }) => {
    const note = await cluster.apply(Note, { metadata: { name: "edit" }, spec: { text: "one", extra: "x" } });
    const { object, condition } = await cluster.settled(note);
    expect([object.status?.length, condition("Ready")?.status]).toEqual([3, "True"]);
    await cluster.settled(await cluster.apply(Note, { metadata: { name: "edit" }, spec: { text: "three" } }));
    expect(await dataOf("edit")).toEqual({ text: "three", parts: "0" });
    await cluster.delete(note);
    expect(await cluster.get(Note, "edit")).toBeUndefined();
  });

  test("settled waits for what no generation shows: references, lists, annotations and drift", async ({ expect }) => {
    const note = await cluster.apply(Note, { metadata: { name: "refs" }, spec: { text: "t", from: "source" } });
    expect((await cluster.settled(note)).condition("Synced")?.reason).toBe("MissingReference");
    for (const text of ["a", "b"]) {
      await cluster.apply(ConfigMap, { metadata: { name: "source" }, data: { text } });
      expect((await cluster.settled(note)).condition("Synced")?.status).toBe("True");
      expect((await dataOf("refs"))?.quoted).toBe(text);
    }
    await cluster.apply(ConfigMap, { metadata: { name: "part", labels: { "part-of": "refs" } } });
    await cluster.settled(note);
    expect((await dataOf("refs"))?.parts).toBe("1");
    await cluster.settled(await cluster.patch(note, { metadata: { annotations: { mood: "calm" } } }));
    expect((await dataOf("refs"))?.mood).toBe("calm");
    await cluster.patch((await cluster.get(ConfigMap, "refs"))!, { data: { text: "drift" } });
    await cluster.settled(note);
    expect((await dataOf("refs"))?.text).toBe("t");
    await cluster.delete((await cluster.get(ConfigMap, "source"))!);
    expect((await cluster.settled(note)).condition("Synced")?.reason).toBe("MissingReference");
  });

  test("a timeout says what was awaited and what status says", async ({ expect }) => {
    const note = await cluster.apply(Note, { metadata: { name: "stuck" }, spec: { text: "t", from: "absent" } });
    await cluster.settled(note, { until: { Ready: "MissingReference" } });
    await expect(cluster.settled(note, { until: { Ready: "True" }, timeoutMs: 0 })).rejects.toThrow(
      /Note default\/stuck did not settle within 0 ms: Ready is not True\. Status says:\n {2}Synced=False \(MissingReference\): ConfigMap default\/absent does not exist/,
    );
  });

  test("waiting for what can never settle or go fails with the cause", async ({ expect }) => {
    const held = await cluster.apply(ConfigMap, { metadata: { name: "held" } });
    await expect(cluster.settled(held)).rejects.toThrow("No controller here is for ConfigMap");
    await cluster.patch(held, { metadata: { finalizers: ["example.dev/hold"] } });
    await expect(cluster.delete(held, { timeoutMs: 0 })).rejects.toThrow("held by example.dev/hold");
  });
});
