import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { create } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { cacheFolder, findBinaries } from "../../src/cluster/binaries.js";
import { folderOf } from "./support.js";

const ENVTEST = { etcd: "", "kube-apiserver": "# from envtest", kubectl: "" };
const PLATFORM = `${process.platform}-${process.arch.replace("x64", "amd64")}`;

/** Installs empty programs where `--prefix` says, and notes each call beside itself. */
const CONDA = `PATH=/usr/bin:/bin; echo "$@" >> "$0.calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && cd "$2/bin" && touch etcd kube-apiserver kube-controller-manager kubectl && chmod +x *`;

/** A user with an empty cache, these programs on PATH, and a local envtest index. */
async function machine(programs: Record<string, string>, { tampered = false, release = "v1.34.10" } = {}) {
  const archive = await create(
    { cwd: folderOf(ENVTEST), gzip: true, prefix: "controller-tools/envtest" },
    Object.keys(ENVTEST),
  ).concat();
  const hash = createHash("sha512").update(archive).digest("hex");
  const requests: string[] = [];
  const server = createServer(({ url = "" }, response) => {
    requests.push(url);
    const entry = (name: string) => [
      name,
      { [`envtest-${name}-${PLATFORM}.tar.gz`]: { hash, selfLink: `${base}/${name}` } },
    ];
    if (url === "/index")
      response.end(
        stringify({ releases: Object.fromEntries(["v1.35.0", release, release.slice(0, -2).concat("2")].map(entry)) }),
      );
    else response.end(tampered ? Buffer.concat([archive, Buffer.of(0)]) : archive);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = { PATH: folderOf(programs), XDG_CACHE_HOME: folderOf(), THROUGHLINE_ENVTEST_INDEX: `${base}/index` };
  const progress: string[] = [];
  return {
    requests,
    progress,
    cache: cacheFolder(env),
    find: (more = {}) => findBinaries({ env: { ...env, ...more }, onProgress: (line) => progress.push(line) }),
    calls: (tool: string) =>
      readFileSync(join(env.PATH, `${tool}.calls`), "utf8")
        .trim()
        .split("\n"),
  };
}

test("KUBEBUILDER_ASSETS wins over the cache, and an incomplete one is an error", async () => {
  const { find } = await machine({ micromamba: CONDA });
  await find();
  const assets = folderOf(ENVTEST);
  expect(await find({ KUBEBUILDER_ASSETS: assets })).toMatchObject({
    etcd: join(assets, "etcd"),
    controllerManager: undefined,
  });
  await expect(find({ KUBEBUILDER_ASSETS: folderOf({ kubectl: "" }) })).rejects.toThrow(
    /no executable etcd, kube-apiserver\. .*unset/,
  );
});

test.each(["micromamba", "mamba", "conda"])("%s is asked once, however many start at once", async (tool) => {
  const { find, calls, cache, requests } = await machine({ [tool]: CONDA });
  const found = [...(await Promise.all([find(), find(), find()])), await find()];
  for (const binaries of found) expect(binaries.controllerManager).toBe(join(cache, "bin/kube-controller-manager"));
  expect(calls(tool)).toEqual([
    expect.stringContaining("--override-channels --channel conda-forge kubernetes-server="),
  ]);
  expect(requests).toEqual([]);
  expect(readdirSync(dirname(cache))).toHaveLength(1);
});

test("a damaged cache is fetched again, past the lock of a process that died", async () => {
  const { find, calls, cache } = await machine({ micromamba: CONDA });
  rmSync((await find()).etcd);
  mkdirSync(`${cache}.lock`);
  utimesSync(`${cache}.lock`, 0, 0);
  expect(readFileSync((await find()).etcd, "utf8")).toBe("");
  expect(calls("micromamba")).toHaveLength(2);
});

test("when conda fails, the newest envtest archive of our minor version is used", async () => {
  const { find, requests, progress } = await machine({ conda: "echo no such package; exit 1" });
  const binaries = await find();
  expect(readFileSync(binaries.apiServer, "utf8")).toContain("from envtest");
  expect(binaries.controllerManager).toBeUndefined();
  expect(requests).toEqual(["/index", "/v1.34.10"]);
  expect(progress.join("\n")).toMatch(/no such package\nFetching Kubernetes from the envtest archive/);
});

test.each([
  [{ tampered: true }, /has the SHA-512 \w+, but the index says/],
  [{ release: "v1.33.10" }, /lists no v1\.34\.x archive/],
])("with the index %o nothing is kept, and each cause and the remedy are named", async (index, cause) => {
  const { find, cache } = await machine({}, index);
  const failure = find();
  await expect(failure).rejects.toThrow(cause);
  await expect(failure).rejects.toThrow(/no micromamba, mamba or conda is on PATH.*Set KUBEBUILDER_ASSETS/s);
  expect(readdirSync(dirname(cache))).toEqual([]);
});
