/**
 * The `limit` contender: what the API server allows. It trusts its own memory, watches no child, repairs nothing, and
 * sends each change as one small patch over bare HTTP/2.
 */
import { connect } from "node:http2";
import { text } from "node:stream/consumers";
import { loadConnection } from "../../../dist/kube/kubeconfig.js";
import { lineSplitter } from "../../../dist/kube/lines.js";
import * as workload from "../workload.js";
import { workQueue } from "./work-queue.js";

interface Settings {
  metadata: { namespace: string };
  data: { theme: string };
}

const connection = await loadConnection({});
const { cert, key } = await connection.credentials();
const session = connect(connection.server, { ca: connection.ca, cert, key, settings: { initialWindowSize: 1 << 22 } });
session.once("connect", () => session.setLocalWindowSize(1 << 24));

function write(method: "POST" | "PATCH", path: string, body: object): Promise<void> {
  const type = method === "POST" ? "application/json" : "application/merge-patch+json";
  return new Promise((resolve, reject) => {
    const stream = session.request({ ":method": method, ":path": path, "content-type": type });
    stream.on("response", ({ ":status": status = 0 }) =>
      status < 300 ? resolve() : reject(new Error(`${method} ${path}: ${status}`)),
    );
    stream.on("error", reject).resume().end(JSON.stringify(body));
  });
}

interface Versioned {
  metadata: { resourceVersion: string };
}

function watch<T>(query: string, from: string, onObject: (object: T) => void): void {
  let version = from;
  const onChunk = lineSplitter((line) => {
    const object: T & Versioned = JSON.parse(line).object;
    version = object.metadata.resourceVersion;
    onObject(object);
  });
  const stream = session.request({ ":path": `${query}&watch=true&timeoutSeconds=86400&resourceVersion=${from}` });
  stream.on("response", ({ ":status": status }) => {
    if (status === 200) stream.on("data", onChunk);
    else if (status === 429) stream.resume();
    else throw new Error(`GET ${query}: ${status}`);
  });
  // The server ends a watch that falls behind in a burst, and refuses those of a new kind while it fills its own cache.
  stream.on("close", () => setTimeout(() => watch(query, version, onObject), version === from ? 100 : 0));
}

async function follow<T>(query: string, onObject: (object: T) => void): Promise<void> {
  const list = JSON.parse(await text(session.request({ ":path": query })));
  for (const item of list.items) onObject(item);
  watch(query, list.metadata.resourceVersion, onObject);
}

/** Three conditions and a ledger, as Throughline writes them: it shows what their size alone costs the server. */
function fullStatus(site: workload.Site) {
  const { observedGeneration, conditions } = workload.readyStatus(site);
  const types = workload.KINDS.map((kind) => `${workload.CHILD_KINDS[kind].apiVersion}/${kind}`);
  const children = Object.fromEntries(types.map((type) => [type, [site.metadata.name]]));
  return {
    observedGeneration,
    conditions: ["Synced", "Ready", "Effective"].map((type) => ({ ...conditions[0], type, reason: type })),
    throughline: { v: 1, controller: "site", children, inputs: { "ConfigMap settings": "1" } },
  };
}

const statusOf = process.argv[3] === "full-status" ? fullStatus : workload.readyStatus;
const sites = new Map<string, workload.Site>();
const themes = new Map<string, string>();
/** What the children and the status are known to hold. */
const written = new Map<string, { spec?: workload.SiteSpec; theme: string; generation?: number }>();

const enqueue = workQueue(Number(process.argv[2]), async (id) => {
  const site = sites.get(id) as workload.Site;
  const { name, namespace, generation } = site.metadata;
  const theme = themes.get(namespace) ?? "";
  const before = written.get(id);
  for (const kind of workload.KINDS) {
    const field = workload.FIELD_OF[kind];
    if (before?.spec?.[field] === site.spec[field] && (kind !== "ConfigMap" || before.theme === theme)) continue;
    const { metadata: _metadata, ...content } = workload.childrenOf(name, site.spec, theme)[kind];
    if (before) await write("PATCH", `${workload.pathOf(kind, namespace)}/${name}`, content);
    else await write("POST", workload.pathOf(kind, namespace), workload.ownedChild(site, kind, theme));
  }
  if (before?.generation !== generation) {
    const status = statusOf(site);
    await write("PATCH", `${workload.pathOf("Site", namespace)}/${name}/status`, { status });
  }
  written.set(id, { spec: site.spec, theme, generation });
});

await follow<Settings>(`${workload.pathOf("ConfigMap")}?fieldSelector=metadata.name=settings`, ({ metadata, data }) => {
  themes.set(metadata.namespace, data.theme);
  for (const [id, site] of sites) if (site.metadata.namespace === metadata.namespace) enqueue(id);
});
await follow<workload.Site>(`${workload.pathOf("Site")}?limit=0`, (site) => {
  const { namespace, name, generation } = site.metadata;
  const id = `${namespace}/${name}`;
  const earlier = sites.get(id);
  sites.set(id, site);
  if (!earlier && site.status?.conditions) {
    const known = workload.isReady(site) ? { spec: site.spec, generation } : {};
    written.set(id, { ...known, theme: themes.get(namespace) ?? "" });
  }
  if (earlier?.metadata.generation !== generation && !workload.isReady(site)) enqueue(id);
});
console.error(workload.CACHES_FULL);
