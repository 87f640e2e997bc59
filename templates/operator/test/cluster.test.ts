import { ConfigMap } from "throughline";
import { startCluster } from "throughline/testing";
import { expect, onTestFinished, test } from "vitest";
import controller from "../src/controller.js";
import { Site } from "../src/kinds.js";

// The first run fetches the Kubernetes binaries.
test("an edit lands on a real API server", { timeout: 600_000 }, async () => {
  const cluster = await startCluster({ controllers: [controller], kubelet: true });
  onTestFinished(() => cluster.stop());

  for (const page of ["Hello", "Goodbye"]) {
    const site = await cluster.apply(Site, { metadata: { name: "hello" }, spec: { page } });
    await cluster.settled(site, { until: { Ready: "True" } });
    expect((await cluster.get(ConfigMap, "hello"))?.data).toEqual({ "index.html": page });
  }
});
