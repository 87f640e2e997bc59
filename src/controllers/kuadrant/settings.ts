/** The settings that a Kuadrant passes on. Each has the same name and shape on the component. */
import { embedded, intOrString, keyedList, quantity, z } from "../../index.js";

const count = z.int32().min(0).optional();
const port = z.int32().min(0).max(65_535).optional();
const strings = z.array(z.string()).optional();
const secretRef = z.object({ name: z.string().optional() }).optional();

const tls = z
  .object({
    enabled: z.boolean().optional().describe("Left out, it means true."),
    certSecretRef: secretRef.describe("The Secret that holds the certificate."),
  })
  .optional();

const volume = z.object({
  name: z.string().optional(),
  mountPath: z.string(),
  configMaps: strings,
  secrets: strings,
  items: z.array(z.object({ key: z.string(), path: z.string(), mode: count })).optional(),
});

export const authorinoSettings = {
  replicas: count.describe("How many pods to run."),
  evaluatorCacheSize: count.describe("The size of each evaluator's cache, in megabytes."),
  logLevel: z.string().optional().describe("debug, info or error."),
  listener: z
    .object({
      port: port.describe("Deprecated: use ports.grpc."),
      ports: z.object({ grpc: port, http: port }).optional(),
      tls,
      timeout: count.describe("For an authorization request, in milliseconds."),
      maxHttpRequestBodySize: z.int().min(0).optional().describe("In bytes."),
    })
    .optional()
    .describe("The authorization server."),
  oidcServer: z.object({ port, tls }).optional().describe("The OpenID Connect discovery server."),
  metrics: z.object({ port, deep: z.boolean().optional() }).optional().describe("The metrics server."),
  healthz: z.object({ port }).optional().describe("The health probes."),
  tracing: z
    .object({
      endpoint: z.string(),
      tags: z.record(z.string(), z.string()).optional(),
      insecure: z.boolean().optional(),
    })
    .optional()
    .describe("Where traces are sent."),
  volumes: z
    .object({ defaultMode: count, items: z.array(volume).optional() })
    .optional()
    .describe("ConfigMaps and Secrets to mount."),
};

const amounts = z.record(z.string(), quantity()).optional();
const cacheOption = z.int().optional();

const storage = z.object({
  redis: z.object({ configSecretRef: secretRef }).optional(),
  "redis-cached": z
    .object({
      configSecretRef: secretRef,
      // Older Limitadors have `ttl` and `ratio`, newer ones the last two. Status names one that the installed CRD lacks.
      options: z
        .object({
          ttl: cacheOption,
          ratio: cacheOption,
          "flush-period": cacheOption,
          "max-cached": cacheOption,
          "response-timeout": cacheOption,
          "batch-size": cacheOption,
        })
        .optional(),
    })
    .optional(),
  disk: z
    .object({
      optimize: z.enum(["throughput", "disk"]).optional(),
      persistentVolumeClaim: z
        .object({
          storageClassName: z.string().optional(),
          volumeName: z.string().optional(),
          resources: z.object({ requests: quantity() }).optional(),
        })
        .optional(),
    })
    .optional(),
});

export const limitadorSettings = {
  replicas: count.describe("How many pods to run. Disk storage allows one."),
  affinity: embedded<Record<string, unknown>>().optional().describe("As in a pod."),
  resourceRequirements: z
    .object({
      requests: amounts,
      limits: amounts,
      claims: keyedList(z.object({ name: z.string() }), "name").optional(),
    })
    .optional()
    .describe("As a container's resources."),
  pdb: z
    .object({ maxUnavailable: intOrString().optional(), minAvailable: intOrString().optional() })
    .optional()
    .describe("The disruption budget. Set one of its two fields."),
  storage: storage
    .optional()
    .describe("Where counters are kept: the first of redis, redis-cached and disk that is set."),
  listener: z
    .object({ http: z.object({ port }).optional(), grpc: z.object({ port }).optional() })
    .optional()
    .describe("The ports of the rate limit service."),
};
