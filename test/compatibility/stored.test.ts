import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ConfigMap, entries, Secret, Service } from "../../src/index.js";
import { cloud } from "../engine/cloud.js";
import { KIT_CRD, Kit, kitController } from "../engine/scene.js";
import { useCluster } from "../support/cluster.js";
import { eventually, settled, startOperator } from "../support/operator.js";

const cluster = useCluster({ crds: [KIT_CRD], controllerManager: false, onProgress() {} });
const ref = ({ apiVersion, kind }: any, name: string) => ({ apiVersion, kind, name, namespace: "stored" });
const get = (kind: any, name: string) => cluster.api.get<any>(ref(kind, name));

test("what format 1 stored is taken up unchanged, and everything in it is given back", async (t) => {
  const { api } = cluster;
  const service = cloud();
  await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "stored" } });
  const [parent, ...rest] = parseAllDocuments(readFileSync(new URL("format-1.yaml", import.meta.url), "utf8")).map(
    (document) => document.toJS(),
  );
  const { uid } = (await api.create(parent)).metadata;
  await api.patch(ref(Kit, "kit"), { status: parent.status }, { subresource: "status" });
  for (const object of rest) {
    if (object.apiVersion === "outside") service.add(object.properties, object.mark);
    else
      await api.create(JSON.parse(JSON.stringify(object).replace("PARENT_UID", uid)), {
        fieldManager: "throughline-kit",
      });
  }

  const passwords = new Set<string>();
  const definition = { manages: [Service, ConfigMap, Secret, service.Volume], patches: [ConfigMap] };
  const controller = kitController(definition, ({ held }, ctx: any) => {
    passwords.add(ctx.generate("password"));
    const ports = [{ name: "http", port: 80 }, ...(held ? [{ name: held, port: 81 }] : [])];
    ctx.manage(Service, { metadata: { name: "made" }, spec: { ports } });
    const defaults = { data: { defaulted: "default", "given-back": "default" } };
    ctx.manage(
      ConfigMap,
      { metadata: { name: "adopted" }, data: { displacing: held, ".hidden": held } },
      { adopt: true, defaults },
    );
    if (!held) return undefined;
    ctx.manage(service.Volume, { zone: "a" }, { id: "data" });
    ctx.patch(ConfigMap, "patched", { data: { list: entries([held]) } });
    return { note: "stored" };
  });
  const operator = await startOperator(cluster, controller, { clusterId: "stored-cluster", pollIntervalMs: 100 });
  t.onTestFinished(() => operator.stop());
  await settled(cluster, ref(Kit, "kit"), "kit", { Ready: "True" });
  const childWrites = operator.writes().filter(({ subresource }) => subresource !== "status");
  expect(childWrites.map(({ verb, objectRef }) => `${verb} ${objectRef?.name}`)).toEqual(["delete unlabelled"]);
  expect(new Set(service.calls)).toEqual(new Set(["find"]));

  await api.patch(ref(Kit, "kit"), { spec: { held: null } });
  const { object } = await settled(cluster, ref(Kit, "kit"), "kit", { Ready: "True" });
  expect([object.status.note, [...passwords], service.zones()]).toEqual([undefined, ["stored-password"], []]);
  expect((await get(Service, "made")).spec.ports).toHaveLength(1);
  expect((await get(ConfigMap, "adopted")).data).toEqual({
    displacing: "theirs",
    defaulted: "default",
    "given-back": "theirs",
  });
  expect((await get(ConfigMap, "patched")).data).toEqual({ list: "theirs" });

  await api.delete(ref(Kit, "kit"));
  await eventually(async () => expect(await get(Kit, "kit")).toBeUndefined());
  expect((await get(ConfigMap, "adopted")).metadata.annotations).toBeUndefined();
});
