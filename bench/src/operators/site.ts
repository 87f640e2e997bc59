/** The `throughline` contender: a plain controller, which the harness gives to `throughline run`. */
import { ConfigMap, Deployment, defineController, defineKind, Ingress, Service, z } from "throughline";
import { childrenOf, SITE } from "../workload.js";

export const SiteKind = defineKind({
  ...SITE,
  spec: z.object({ image: z.string(), port: z.int32(), host: z.string(), greeting: z.string(), settings: z.string() }),
});

export default defineController({
  name: "site",
  for: SiteKind,
  reads: [ConfigMap],
  manages: [ConfigMap, Deployment, Service, Ingress],
  async render({ metadata, spec }, ctx) {
    const settings = await ctx.require(ConfigMap, spec.settings);
    const children = childrenOf(metadata.name, spec, settings.data?.theme ?? "");
    ctx.manage(ConfigMap, children.ConfigMap);
    // No pods run in the benchmark, so for every contender Ready means that the children are written.
    ctx.manage(Deployment, children.Deployment, { ready: () => true });
    ctx.manage(Service, children.Service);
    ctx.manage(Ingress, children.Ingress);
  },
});
