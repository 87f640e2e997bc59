import { defineKind, type ObjectOf, z } from "../../index.js";

const strings = (description: string) => z.record(z.string(), z.string()).optional().describe(description);
const port = (value: number, what: string) => z.int32().min(1).max(65_535).default(value).describe(`The port ${what}.`);

const ingress = z.object({
  host: z.string().min(1).describe("The host to serve."),
  ingressClassName: z.string().optional().describe("Default: the cluster's default class."),
  annotations: strings("Annotations for this Ingress. They win over all others."),
  tls: z
    .array(z.object({ hosts: z.array(z.string()).optional(), secretName: z.string().optional() }))
    .optional()
    .describe("Copied to the Ingress as it is."),
});

export const CrdbCluster = defineKind({
  apiVersion: "crdb.cockroachlabs.com/v1alpha1",
  kind: "CrdbCluster",
  shortNames: ["crdb"],
  description:
    "How a CockroachDB cluster is reached. Settings that are not listed here are stored, and have no effect.",
  // Loose, so that a complete upstream manifest is accepted and status can name what is not served.
  spec: z.looseObject({
    ingress: z
      .object({
        ui: ingress.optional().describe("An Ingress for the DB Console."),
        sql: ingress.optional().describe("An Ingress for SQL clients."),
      })
      .optional(),
    additionalLabels: strings("Labels for every Service and Ingress. They never go into selectors."),
    additionalAnnotations: strings("Annotations for every Service and Ingress."),
    grpcPort: port(26_258, "for traffic between nodes"),
    httpPort: port(8080, "of the DB Console and the metrics"),
    sqlPort: port(26_257, "for SQL clients"),
  }),
  status: z.object({
    version: z.string().optional().describe("The running version, if whatever runs the database records it here."),
  }),
  columns: [
    { name: "UI", jsonPath: ".spec.ingress.ui.host" },
    { name: "SQL", jsonPath: ".spec.ingress.sql.host" },
  ],
});

export type CrdbCluster = ObjectOf<typeof CrdbCluster>;
