import managedCerts from "../controllers/managed-certs/index.js";
import { ManagedCertificate } from "../controllers/managed-certs/kinds.js";
import { type GoogleSimulator, startGoogleSimulator } from "../simulators/google/index.js";
import type { Story } from "./story.js";

const BEFORE = ["a.example.com", "b.example.com"];
const AFTER = [...BEFORE, "c.example.com"];

export const managedCertsStory: Story<GoogleSimulator> = {
  name: "managed-certs",
  report: "gke-managed-certs #53",
  problem: "Adding a domain to a certificate in use failed for ever, while status went on saying Active.",
  controllers: managedCerts,
  pollIntervalMs: 100,
  prepare: (api) =>
    startGoogleSimulator({ api, namespace: "managed-certs", provisionMs: 300, propagationMs: 100, syncMs: 50 }),
  async play(stage, { history, project }) {
    const parent = stage.ref(ManagedCertificate, "tools");
    const ingress = `${stage.namespace}/tools`;
    const status = (field: string) => stage.field(parent, `status.${field}`);

    await stage.apply("certificate.yaml");
    await stage.apply("ingress.yaml");
    await stage.until(
      "the first certificate",
      async () => history.now(ingress).served.length > 0 && (await status("certificateStatus")) === "Active",
    );
    const first = await status("certificateName");
    await stage.edit({
      say: "Add c.example.com to spec.domains, while the Ingress uses the certificate",
      make: () => stage.api.patch(parent, { spec: { domains: AFTER } }),
      outcomes: [
        { label: "HTTPS works for", read: async () => history.now(ingress).served.join(" "), becomes: AFTER.join(" ") },
        {
          label: "Certificates at Google",
          read: async () => [...project.certificates.keys()].map((name) => (name === first ? "old" : "new")).join(" "),
          becomes: "new",
        },
        { label: "Status of c.example.com", read: () => status("domainStatus[2].status"), becomes: "Active" },
        {
          label: "Moments without HTTPS",
          read: async () => String(BEFORE.flatMap((domain) => history.gaps(ingress, domain)).length),
          becomes: "0",
        },
      ],
    });
    stage.note("Google is simulated here. The real one takes up to an hour to issue a certificate.");
  },
};
