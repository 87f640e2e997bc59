import { defineKind, z } from "throughline";

/** One schema gives the TypeScript types and the CRD. */
export const Site = defineKind({
  apiVersion: "example.dev/v1",
  kind: "Site",
  spec: z.object({
    page: z.string().describe("The HTML to serve."),
    replicas: z.int().min(0).max(20).default(1),
    image: z.string().default("nginxinc/nginx-unprivileged:1.27"),
  }),
  status: z.object({ url: z.string() }),
  columns: [{ name: "URL", jsonPath: ".status.url" }],
});
