/** The controller behind format-1-groups.yaml. Like that file, it must never change. */
import { ConfigMap, Deployment, defineController, Ingress, Secret } from "../../src/index.js";

export const hosts = defineController({
  name: "hosts",
  for: Ingress,
  manages: [Secret, ConfigMap, Deployment],
  groupBy: ({ spec }) => spec?.rules?.flatMap(({ host }) => host ?? []) ?? [],
  render({ key, members }, ctx) {
    const edition = members[0]?.metadata.labels?.edition;
    const login = { metadata: { name: "login" }, stringData: { password: ctx.generate("password") } };
    ctx.manage(Secret, login, { onDelete: "keep" });
    const settings = { metadata: { name: "settings" }, immutable: true, data: { edition } };
    const config = ctx.manage(ConfigMap, settings, { replace: "create-first" });

    const labels = { app: "web" };
    const container = { name: "web", image: "example.com/web:1", args: [key, config.name] };
    const template = { metadata: { labels }, spec: { containers: [container] } };
    const web = { metadata: { name: "web" }, spec: { selector: { matchLabels: labels }, template } };
    ctx.manage(Deployment, web, { rollOn: [config], ready: () => true });
    ctx.condition({ type: "Served", status: "True", reason: "Served", message: key });
    return { loadBalancer: { ingress: [{ hostname: key }] } };
  },
});
