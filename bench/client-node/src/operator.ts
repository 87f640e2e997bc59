/** The `client-node` contender: informers, a work queue, a cached compare and an index for the reference. */
import { Agent } from "node:https";
import * as k8s from "@kubernetes/client-node";
import { workQueue } from "../../dist/operators/work-queue.js";
import * as workload from "../../dist/workload.js";

const [concurrency, mode] = process.argv.slice(2);
const CACHE_LAG_MS = 10_000;
const SITES = { group: "bench.throughline.dev", version: "v1", plural: "sites" };
const MERGE_PATCH = k8s.setHeaderOptions("Content-Type", k8s.PatchStrategy.MergePatch);

/** As it comes, the library makes a new agent, and so a TLS handshake, for each request. */
class KeepAliveConfig extends k8s.KubeConfig {
  #agent: Agent | undefined;

  override async applySecurityAuthentication(context: k8s.RequestContext): Promise<void> {
    if (!this.#agent) {
      await super.applySecurityAuthentication(context);
      this.#agent ??= new Agent({ ...(context.getAgent() as Agent).options, keepAlive: true });
    }
    context.setAgent(this.#agent);
  }
}

const config = mode === "stock" ? new k8s.KubeConfig() : new KeepAliveConfig();
config.loadFromDefault();
const core = config.makeApiClient(k8s.CoreV1Api);
const apps = config.makeApiClient(k8s.AppsV1Api);
const networking = config.makeApiClient(k8s.NetworkingV1Api);
const custom = config.makeApiClient(k8s.CustomObjectsApi);
const objects = k8s.KubernetesObjectApi.makeApiClient(config);

function informerOf<T extends k8s.KubernetesObject>(
  kind: workload.ChildKind | "Site",
  list: k8s.ListPromise<T>,
  labelSelector?: string,
) {
  const informer = k8s.makeInformer(config, workload.pathOf(kind), list, labelSelector);
  informer.on("error", () => setTimeout(() => informer.start(), 1000));
  informer.on("change", (object: T) => {
    if (object.metadata) object.metadata.managedFields = undefined;
  });
  return informer;
}

const ours = { labelSelector: "app" };
const sites = informerOf<workload.Site>("Site", () => custom.listClusterCustomObject(SITES));
const children = {
  ConfigMap: informerOf("ConfigMap", () => core.listConfigMapForAllNamespaces()),
  Deployment: informerOf("Deployment", () => apps.listDeploymentForAllNamespaces(ours), ours.labelSelector),
  Service: informerOf("Service", () => core.listServiceForAllNamespaces(ours), ours.labelSelector),
  Ingress: informerOf("Ingress", () => networking.listIngressForAllNamespaces(ours), ours.labelSelector),
};

/** The versions that our writes have replaced. A reconcile that still finds one in the cache would repeat the write. */
const superseded = new Set<string>();

/** Resolves to false if the write was sent for this version already. */
async function once(version: string, write: () => Promise<unknown>): Promise<boolean> {
  if (superseded.has(version)) return false;
  await write();
  superseded.add(version);
  setTimeout(() => superseded.delete(version), CACHE_LAG_MS);
  return true;
}

async function reconcile(id: string): Promise<void> {
  const [namespace = "", name = ""] = id.split("/");
  const site = sites.get(name, namespace);
  const settings = site && children.ConfigMap.get(site.spec.settings, namespace);
  if (!site || !settings) return;
  let isBehind = false;
  for (const kind of workload.KINDS) {
    const wanted = workload.ownedChild(site, kind, settings.data?.theme ?? "");
    const live = children[kind].get(name, namespace);
    // Listed objects have no type.
    if (live && workload.covers({ ...live, apiVersion: wanted.apiVersion, kind }, wanted)) continue;
    const write = () =>
      live
        ? objects.patch(wanted, undefined, undefined, undefined, undefined, k8s.PatchStrategy.MergePatch)
        : objects.create(wanted);
    if (!(await once(`${kind} ${id} ${live?.metadata?.resourceVersion}`, write))) isBehind = true;
  }
  if (isBehind) setTimeout(enqueue, CACHE_LAG_MS, id);
  if (isBehind || workload.isReady(site)) return;
  const body = { status: workload.readyStatus(site) };
  await once(`Site ${id} ${site.metadata.resourceVersion}`, () =>
    custom.patchNamespacedCustomObjectStatus({ ...SITES, namespace, name, body }, MERGE_PATCH),
  );
}

const enqueue = workQueue(Number(concurrency), reconcile);
const generations = new Map<string, number>();
const readers = new Map<string, Set<string>>();

function siteChanged({ metadata: { namespace, name, generation }, spec }: workload.Site): void {
  const id = `${namespace}/${name}`;
  if (generations.get(id) === generation) return;
  generations.set(id, generation);
  const settings = `${namespace}/${spec.settings}`;
  readers.set(settings, (readers.get(settings) ?? new Set<string>()).add(id));
  enqueue(id);
}

await Promise.all([sites, ...Object.values(children)].map((informer) => informer.start()));
console.error(workload.CACHES_FULL);
sites.on("change", siteChanged);
for (const informer of Object.values<k8s.Informer<k8s.KubernetesObject>>(children)) {
  informer.on("change", ({ metadata }: k8s.KubernetesObject) => {
    const owner = metadata?.ownerReferences?.find(({ kind }) => kind === "Site");
    if (owner) enqueue(`${metadata?.namespace}/${owner.name}`);
  });
}
children.ConfigMap.on("change", ({ metadata }: k8s.KubernetesObject) => {
  for (const id of readers.get(`${metadata?.namespace}/${metadata?.name}`) ?? []) enqueue(id);
});
for (const site of sites.list()) siteChanged(site);
