import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { findBinaries } from "../../src/cluster/binaries.js";
import { startControlPlane } from "../../src/cluster/control-plane.js";
import { folderOf, membersOf } from "./support.js";

const built = (file: string) => JSON.stringify(new URL(`../../dist/cluster/${file}`, import.meta.url).href);

/** Runs a module that prints `{ dir, pids }` and stays, as the leader of a process group like a shell's job. */
async function parentOf(source: string, wrapper: string[] = []) {
  const [command = "", ...args] = [...wrapper, process.execPath, "--input-type=module", "-e", source];
  const parent = spawn(command, args, { detached: true, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void parent.kill("SIGKILL"));
  for await (const line of createInterface(parent.stdout)) {
    const { dir, pids }: { dir: string; pids: number[] } = JSON.parse(line);
    for (const pid of pids) expect(membersOf(pid)).not.toEqual([]);
    expect(existsSync(dir)).toBe(true);
    return { parent, leftovers: () => [...membersOf(...pids), ...(existsSync(dir) ? [dir] : [])] };
  }
  throw new Error("The parent ended before it was ready.");
}

const LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"];
const canIsolate = spawnSync("env", [...LOOPBACK_ONLY, "true"]).status === 0;

test(`nothing is left after a SIGKILL of the parent, a frozen server neither${canIsolate ? " (with only loopback)" : ""}`, async () => {
  const { parent, leftovers } = await parentOf(
    `const plane = await (await import(${built("control-plane.js")})).startControlPlane();
     plane.apiServer.freeze();
     console.log(JSON.stringify({ dir: plane.dir, pids: Object.values(plane.pids) }));`,
    canIsolate ? LOOPBACK_ONLY : [],
  );
  parent.kill("SIGKILL");
  await expect.poll(leftovers).toEqual([]);
});

test.each(["Ctrl-C", "process.exit"])("nothing that is guarded is left after %s", async (ending) => {
  const { parent, leftovers } = await parentOf(
    `const { guardedFolder, spawnGuarded } = await import(${built("guard.js")});
     const dir = guardedFolder(${JSON.stringify(join(folderOf(), "guarded-"))}).path;
     process.stdin.on("data", () => process.exit());
     console.log(JSON.stringify({ dir, pids: [spawnGuarded("sleep", ["600"], { env: process.env }).pid] }));`,
  );
  if (ending === "Ctrl-C") process.kill(-Number(parent.pid), "SIGINT");
  else parent.stdin.write("exit");
  await expect.poll(leftovers).toEqual([]);
});

/** A KUBEBUILDER_ASSETS with the real etcd and kubectl, no controller manager, and this script as the API server. */
async function assetsWith(apiServer: string): Promise<string> {
  const { etcd, kubectl } = await findBinaries();
  return folderOf({
    etcd: `echo $$ > "$0.pid"; pwd > "$0.dir"; exec '${etcd}' "$@"`,
    kubectl: `exec '${kubectl}' "$@"`,
    "kube-apiserver": apiServer,
  });
}

test("it survives losing its port, says what is lost without a controller manager, and stops cleanly", async () => {
  const squatter = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  const taken = `--secure-port=${(squatter.address() as AddressInfo).port}`;
  const { apiServer } = await findBinaries();
  const assets = await assetsWith(
    `[ -e "$0.ran" ] || { touch "$0.ran"; set -- "$@" ${taken}; }; exec '${apiServer}' "$@"`,
  );
  const progress: string[] = [];
  const plane = await startControlPlane({
    env: { KUBEBUILDER_ASSETS: assets },
    audit: false,
    onProgress: (line) => progress.push(line),
  });
  onTestFinished(plane.stop);

  expect(readFileSync(join(plane.dir, "kube-apiserver.log"), "utf8")).toContain("address already in use");
  expect(plane.hasControllerManager).toBe(false);
  expect(progress[0]).toMatch(/no kube-controller-manager .* not garbage-collected.* unset KUBEBUILDER_ASSETS/);
  expect(() => plane.audit.writes()).toThrow(/keeps no audit log/);
  const spec = { containers: [{ name: "app", image: "app" }] };
  await plane.api.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "default", name: "needs-no-account" },
    spec,
  });

  await plane.stop();
  expect(existsSync(plane.dir)).toBe(false);
  await expect.poll(() => membersOf(...Object.values(plane.pids))).toEqual([]);
  await expect(plane.apiServer.restart()).rejects.toThrow(/has been stopped/);
});

test.each([
  ["dies", "echo unknown flag; exit 2", "3m", /kube-apiserver exited with status 2. It said:\nunknown flag/],
  ["hangs", "exec sleep 600", "2s", /gave up after 2 s.*KUBEBUILDER_CONTROLPLANE_START_TIMEOUT/],
])("a start whose API server %s says so, and leaves nothing", async (_, script, timeout, message) => {
  const assets = await assetsWith(script);
  const env = { KUBEBUILDER_ASSETS: assets, KUBEBUILDER_CONTROLPLANE_START_TIMEOUT: timeout };
  await expect(startControlPlane({ env, controllerManager: false })).rejects.toThrow(message);
  const noted = (name: string) => readFileSync(join(assets, name), "utf8").trim();
  expect(existsSync(noted("etcd.dir"))).toBe(false);
  await expect.poll(() => membersOf(Number(noted("etcd.pid")))).toEqual([]);
});

test("a start timeout that is not a duration is refused by name", async () => {
  const env = { KUBEBUILDER_CONTROLPLANE_START_TIMEOUT: "soon" };
  await expect(startControlPlane({ env })).rejects.toThrow(/START_TIMEOUT: "soon" is not a duration/);
});
