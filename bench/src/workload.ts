/** The job that every contender does: a Site has four children, and reads one ConfigMap. go/ says the same in Go. */

export const SITE = { apiVersion: "bench.throughline.dev/v1", kind: "Site" } as const;

/** Each contender logs this once it has listed all that it watches. */
export const CACHES_FULL = "caches are full";

export interface SiteSpec {
  image: string;
  port: number;
  host: string;
  greeting: string;
  /** Names the ConfigMap that holds the theme. */
  settings: string;
}

export interface Site {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace: string; uid: string; generation: number; resourceVersion: string };
  spec: SiteSpec;
  status?: { observedGeneration?: number; conditions?: { type: string; status: string; lastTransitionTime: string }[] };
}

export const CHILD_KINDS = {
  ConfigMap: { apiVersion: "v1", plural: "configmaps" },
  Deployment: { apiVersion: "apps/v1", plural: "deployments" },
  Service: { apiVersion: "v1", plural: "services" },
  Ingress: { apiVersion: "networking.k8s.io/v1", plural: "ingresses" },
} as const;
export type ChildKind = keyof typeof CHILD_KINDS;
export const KINDS = Object.keys(CHILD_KINDS) as ChildKind[];

/** The one spec field that each child follows. */
export const FIELD_OF = { ConfigMap: "greeting", Deployment: "image", Service: "port", Ingress: "host" } as const;

export function childrenOf(name: string, { image, port, host, greeting }: SiteSpec, theme: string) {
  const labels = { app: name };
  const metadata = { name, labels };
  const ports = [{ name: "http", containerPort: 8080 }];
  const container = { name: "web", image, ports, envFrom: [{ configMapRef: { name } }] };
  const path = { path: "/", pathType: "Prefix", backend: { service: { name, port: { name: "http" } } } };
  return {
    ConfigMap: { metadata, data: { GREETING: greeting, THEME: theme } },
    Deployment: {
      metadata,
      spec: {
        replicas: 2,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [container] } },
      },
    },
    Service: { metadata, spec: { selector: labels, ports: [{ name: "http", port, targetPort: "http" }] } },
    Ingress: { metadata, spec: { rules: [{ host, http: { paths: [path] } }] } },
  };
}

/** A child as a whole object, for the contenders that have no runtime to complete it. */
export function ownedChild(site: Site, kind: ChildKind, theme: string) {
  const { name, namespace, uid } = site.metadata;
  const body = childrenOf(name, site.spec, theme)[kind];
  const ownerReferences = [{ ...SITE, name, uid, controller: true, blockOwnerDeletion: true }];
  const { apiVersion } = CHILD_KINDS[kind];
  return { apiVersion, kind, ...body, metadata: { ...body.metadata, namespace, ownerReferences } };
}

export function readyStatus({ metadata, status }: Site) {
  const observedGeneration = metadata.generation;
  const lastTransitionTime = status?.conditions?.[0]?.lastTransitionTime ?? new Date().toISOString();
  const ready = { type: "Ready", status: "True", reason: "Ready", message: "Every child is written." };
  return { observedGeneration, conditions: [{ ...ready, observedGeneration, lastTransitionTime }] };
}

export function isReady({ metadata, status }: Site): boolean {
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  return status?.observedGeneration === metadata.generation && ready?.status === "True";
}

/** Whether `live` has all that is `wanted`. It may have more fields, but no more list items. */
export function covers(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return live === wanted;
  if (typeof live !== "object" || live === null) return false;
  if (Array.isArray(wanted) && wanted.length !== (live as unknown[]).length) return false;
  return Object.entries(wanted).every(([key, value]) => covers((live as Record<string, unknown>)[key], value));
}

export function pathOf(kind: ChildKind | "Site", namespace?: string): string {
  const { apiVersion, plural } = kind === "Site" ? { ...SITE, plural: "sites" } : CHILD_KINDS[kind];
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
}
