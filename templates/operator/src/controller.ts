import { ConfigMap, Deployment, defineController, Service } from "throughline";
import { Site } from "./kinds.js";

export default defineController({
  name: "site",
  for: Site,
  manages: [ConfigMap, Deployment, Service],
  // Say what should exist. Creating, updating, pruning and status follow from that.
  render({ metadata: { name, namespace }, spec }, ctx) {
    const labels = { "example.dev/site": name };
    const page = ctx.manage(ConfigMap, { metadata: { name }, data: { "index.html": spec.page } });
    const web = {
      name: "web",
      image: spec.image,
      volumeMounts: [{ name: "page", mountPath: "/usr/share/nginx/html" }],
    };

    ctx.manage(
      Deployment,
      {
        metadata: { name },
        spec: {
          replicas: spec.replicas,
          selector: { matchLabels: labels },
          template: {
            metadata: { labels },
            spec: { containers: [web], volumes: [{ name: "page", configMap: { name: page.name } }] },
          },
        },
      },
      { after: [page], rollOn: [page] },
    );
    ctx.manage(Service, { metadata: { name }, spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] } });

    return { url: `http://${name}.${namespace}.svc` };
  },
});
