// Keeps a cluster-scoped Record in a file, which stands for an outside service, and never updates its `ttl` there.
// It waits for an approval in status, and for a ConfigMap in another namespace.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { api, control, refTo, report } from "./loop.mjs";

const file = process.env.ZONE_FILE;
console.log(`environment: ${JSON.stringify(process.env)}`);

control("Record", [], async (record) => {
  const { metadata, spec, status } = record;
  const zone = JSON.parse(readFileSync(file, "utf8"));
  const region = await api.get({ apiVersion: "v1", kind: "ConfigMap", namespace: "dns", name: "region" });
  if (metadata.deletionTimestamp) delete zone[metadata.name];
  else if (!status?.approved || !region) return;
  else
    zone[metadata.name] = {
      id: Math.random(),
      ...zone[metadata.name],
      target: spec.target,
      ttl: zone[metadata.name]?.ttl ?? spec.ttl ?? 60,
    };
  if (zone[metadata.name]) zone[metadata.name].owner = spec.owner;
  writeFileSync(`${file}.new`, JSON.stringify(zone));
  renameSync(`${file}.new`, file);
  const finalizers = metadata.deletionTimestamp ? null : ["example.test/zone"];
  if (!finalizers || !metadata.finalizers) await api.patch(refTo(record), { metadata: { finalizers } });
  if (finalizers && status.observedGeneration !== metadata.generation) await report(record);
});
