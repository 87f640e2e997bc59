/** The Ingress and Services of a Pulp installation. See docs/controllers/pulp.md. */
import { ConfigMap, defineController, Ingress, type Report, Service } from "../../index.js";
import { ingressOf, routesToWeb } from "./ingress.js";
import { Pulp } from "./kinds.js";
import { innerService, webService } from "./services.js";

/** What keeps Pulp from being exposed in the way that it asks for. */
function obstacles({ spec }: Pulp, type: string | undefined): Report[] {
  if (type === "route") {
    const message = "OpenShift Routes are not served. Use ingress, nodeport, loadbalancer or none.";
    return [{ field: "spec.ingress_type", reason: "NotSupported", message }];
  }
  const needed = type === "ingress" ? (["ingress_host", "ingress_class_name"] as const) : [];
  return needed
    .filter((field) => !spec[field])
    .map((field) => ({ field: `spec.${field}`, reason: "MissingField", message: "An Ingress needs it. Set it." }));
}

export default defineController({
  name: "pulp",
  for: Pulp,
  reads: [ConfigMap],
  manages: [Service, Ingress],
  pausedBy: ({ spec }) => (spec.unmanaged ? "spec.unmanaged" : undefined),
  async render(pulp, ctx) {
    const type = pulp.spec.ingress_type?.toLowerCase();
    // Spelling out what held already changes nothing: `Ingress` for `ingress`, or the protocol's usual port.
    ctx.ignore("spec.ingress_type");
    if (type === "loadbalancer") ctx.ignore("spec.loadbalancer_port");

    ctx.manage(Service, innerService(pulp, "api"), { id: "api" });
    ctx.manage(Service, innerService(pulp, "content"), { id: "content" });

    const problems = obstacles(pulp, type);
    // `partial` leaves the Ingress and the web Service that are there now to go on serving.
    for (const problem of problems) ctx.report({ ...problem, partial: true });
    if (problems.length > 0) return;

    const ingress = type === "ingress" ? ctx.manage(Ingress, await ingressOf(pulp, ctx)) : undefined;
    // The nginx layout has no use for the web Service, once the Ingress has really taken that layout on.
    if (!ingress || !pulp.spec.is_nginx_ingress || routesToWeb(pulp, ingress.observed)) {
      ctx.manage(Service, webService(pulp, type), { id: "web" });
    }
  },
});
