import { defineKind, type ObjectOf, z } from "../../index.js";

const text = (description: string) => z.string().optional().describe(description);
const annotations = (description: string) => z.record(z.string(), z.string()).optional().describe(description);
const port = (description: string) => z.int32().min(0).max(65_535).optional().describe(description);
const nginx = (value: string, what: string) => z.string().default(value).describe(`With the nginx layout: ${what}.`);

export const Pulp = defineKind({
  apiVersion: "repo-manager.pulpproject.org/v1",
  alsoServes: ["v1beta2"],
  kind: "Pulp",
  description: "How a Pulp installation is reached. Settings that are not listed here are stored, and have no effect.",
  // Loose, so that a complete upstream manifest is accepted and status can name what is not served.
  spec: z.looseObject({
    ingress_type: z
      .enum(["none", "ingress", "Ingress", "nodeport", "NodePort", "loadbalancer", "LoadBalancer", "route", "Route"])
      .optional()
      .describe("How Pulp is exposed. Routes are not served."),
    ingress_host: text("The host of the Ingress. Needed with ingress_type: ingress."),
    ingress_class_name: text("The class of the Ingress. Needed with ingress_type: ingress."),
    ingress_tls_secret: text("The Secret that holds the certificate for ingress_host."),
    ingress_annotations: annotations("Annotations for the Ingress. They win over the built-in ones."),
    is_nginx_ingress: z
      .boolean()
      .default(false)
      .describe("Routes straight to the API and content Services, with no web Service in between."),
    nginx_proxy_body_size: nginx("0", "the largest request body for ingress-nginx, where 0 is no limit"),
    nginx_client_max_body_size: nginx("10m", "the largest request body for NGINX Ingress Controller"),
    nginx_proxy_read_timeout: nginx("120s", "how long to wait for Pulp to answer"),
    nginx_proxy_send_timeout: nginx("120s", "how long to wait for Pulp to take a request"),
    nginx_proxy_connect_timeout: nginx("120s", "how long to wait for a connection to Pulp"),
    custom_pulp_settings: text("A ConfigMap whose api_root, content_path_prefix and domain_enabled move the paths."),
    nodeport_port: port("With ingress_type: nodeport, the node port. Default: the cluster picks one."),
    loadbalancer_protocol: z
      .enum(["http", "https"])
      .default("http")
      .describe("With ingress_type: loadbalancer, what the load balancer speaks."),
    loadbalancer_port: port("With ingress_type: loadbalancer, its port. Default: 80, or 443 for https."),
    web: z.looseObject({ service_annotations: annotations("Annotations for the web Service.") }).optional(),
    deployment_type: z.enum(["pulp", "galaxy"]).default("pulp").describe("Names the product in labels."),
    unmanaged: z.boolean().default(false).describe("Pauses the operator for this object."),
  }),
  columns: [
    { name: "Type", jsonPath: ".spec.ingress_type" },
    { name: "Host", jsonPath: ".spec.ingress_host" },
  ],
});

export type Pulp = ObjectOf<typeof Pulp>;
