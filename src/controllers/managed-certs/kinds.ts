/** GKE's ManagedCertificate: upstream's fields and rules, to which the runtime adds conditions. */
import { defineKind, z } from "../../index.js";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const DOMAIN = new RegExp(`^(${LABEL}\\.)+[a-z][-a-z0-9]*[a-z0-9]$`);

const domain = z.string().max(63).regex(DOMAIN, "Write a lower-case domain such as shop.example.com, with no wildcard");

export const ManagedCertificate = defineKind({
  apiVersion: "networking.gke.io/v1",
  kind: "ManagedCertificate",
  shortNames: ["mcrt"],
  description: "A TLS certificate that Google issues and renews, for the Ingresses that name it.",
  spec: z.object({
    domains: z.array(domain).max(100).optional().describe("The names to certify. Their order means nothing."),
  }),
  status: z.object({
    certificateName: z.string().optional().describe("The newest SslCertificate in the Google Cloud project."),
    certificateStatus: z.string().optional().describe("Active only once a certificate covers exactly spec.domains."),
    domainStatus: z
      .array(z.object({ domain: z.string(), status: z.string() }))
      .optional()
      .describe("How far each domain has come, sorted by domain."),
    expireTime: z.iso.datetime({ offset: true }).optional().describe("When that certificate expires unless renewed."),
  }),
  columns: [{ name: "Status", jsonPath: ".status.certificateStatus" }],
});
