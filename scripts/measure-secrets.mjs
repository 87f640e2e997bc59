// How much memory 5,000 unrelated Secrets of 32 KB add to an operator that reads Secrets. Linux only; build first.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startControlPlane } from "../dist/testing.js";

const [COUNT, BYTES, ROUNDS, REST_MS] = [5000, 32 * 1024, 3, 5000];
const dist = (file) => new URL(`../dist/${file}`, import.meta.url);
const plane = await startControlPlane({ controllerManager: false, audit: false, onProgress() {} });
const controller = join(plane.dir, "reader.mjs");
writeFileSync(
  controller,
  `import { Ingress, Secret, defineController } from "${dist("index.js")}";
   export default defineController({ name: "reader", for: Ingress, reads: [Secret], render() {} });`,
);

async function startOperator() {
  const args = [fileURLToPath(dist("cli/main.js")), "run", controller];
  const child = spawn(process.execPath, args, {
    env: { KUBECONFIG: plane.kubeconfig },
    stdio: ["ignore", "ignore", "pipe"],
  });
  await new Promise((resolve, reject) => {
    child.stderr.on("data", (line) => String(line).includes("caches are full") && resolve());
    child.once("exit", () => reject(new Error("The operator ended before its caches were full.")));
  });
  return async function restThenMeasure() {
    await sleep(REST_MS);
    const kilobytes = /VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1];
    child.kill();
    await once(child, "exit");
    return Math.round(Number(kilobytes) / 102.4) / 10;
  };
}

async function afterFreshStarts() {
  const sizes = [];
  for (let round = 0; round < ROUNDS; round++) sizes.push(await (await startOperator())());
  return sizes.sort((a, b) => a - b);
}

try {
  const without = await afterFreshStarts();
  const measureWatcher = await startOperator();
  let next = 0;
  const createSecrets = async () => {
    while (next < COUNT) {
      const metadata = { name: `unrelated-${next++}`, namespace: "default" };
      await plane.api.create({
        apiVersion: "v1",
        kind: "Secret",
        metadata,
        data: { key: randomBytes(BYTES).toString("base64") },
      });
    }
  };
  await Promise.all(Array.from({ length: 8 }, createSecrets));
  const watched = await measureWatcher();
  console.log("RSS in MB:", { without, watchedBeingCreated: watched, listedAtStart: await afterFreshStarts() });
} finally {
  await plane.stop();
}
