/** The Services and Ingresses of a CockroachDB cluster. See docs/controllers/cockroach.md. */
import { defineController, Ingress, Service } from "../../index.js";
import { CrdbCluster } from "./kinds.js";

const INGRESSES = [
  {
    id: "ui",
    port: "http",
    condition: "UIIngressExposed",
    presets: { "nginx.ingress.kubernetes.io/ssl-passthrough": "true" },
  },
  { id: "sql", port: "sql", condition: "SQLIngressExposed", presets: {} },
] as const;

export default defineController({
  name: "cockroach",
  for: CrdbCluster,
  manages: [Service, Ingress],
  render({ metadata, spec, status }, ctx) {
    const { name } = metadata;
    // Without `additionalLabels`: a selector that changed with them would detach the running pods.
    const selector = {
      "app.kubernetes.io/name": "cockroachdb",
      "app.kubernetes.io/instance": name,
      "app.kubernetes.io/component": "database",
    };
    const labels = {
      ...selector,
      "app.kubernetes.io/part-of": metadata.labels?.["app.kubernetes.io/part-of"] ?? "cockroachdb",
      "app.kubernetes.io/managed-by": "cockroach-operator",
      "app.kubernetes.io/version": status?.version || undefined,
      ...spec.additionalLabels,
    };
    const named = (childName: string, annotations?: Record<string, string>) => ({
      name: childName,
      labels,
      annotations: { ...spec.additionalAnnotations, ...annotations },
    });
    const ports = [
      { name: "grpc", port: spec.grpcPort },
      { name: "http", port: spec.httpPort },
      { name: "sql", port: spec.sqlPort },
    ];

    const scraping = {
      "prometheus.io/scrape": "true",
      "prometheus.io/path": "_status/vars",
      "prometheus.io/port": String(spec.httpPort),
    };
    ctx.manage(
      Service,
      { metadata: named(name, scraping), spec: { clusterIP: "None", publishNotReadyAddresses: true, selector, ports } },
      { id: "discovery" },
    );
    const service = ctx.manage(
      Service,
      { metadata: named(`${name}-public`), spec: { type: "ClusterIP", selector, ports } },
      { id: "public" },
    );

    for (const { id, port, condition, presets } of INGRESSES) {
      const wanted = spec.ingress?.[id];
      if (!wanted) {
        ctx.condition({ type: condition, status: "False", reason: "NotConfigured" });
        continue;
      }
      const backend = { service: { name: service.name, port: { name: port } } };
      const ingress = ctx.manage(
        Ingress,
        {
          metadata: named(`${id}-${name}`, { ...presets, ...wanted.annotations }),
          spec: {
            ingressClassName: wanted.ingressClassName || undefined,
            rules: [{ host: wanted.host, http: { paths: [{ pathType: "ImplementationSpecific", backend }] } }],
            tls: wanted.tls,
          },
        },
        { id },
      );
      const exists = ingress.observed !== undefined;
      ctx.condition({ type: condition, status: exists ? "True" : "False", reason: exists ? "Exposed" : "NotCreated" });
    }
  },
});
