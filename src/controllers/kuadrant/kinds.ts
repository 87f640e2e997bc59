import { defineKind, type ObjectOf, rule, z } from "../../index.js";
import { authorinoSettings, limitadorSettings } from "./settings.js";

export const Kuadrant = defineKind({
  apiVersion: "kuadrant.io/v1beta1",
  kind: "Kuadrant",
  description: "Configures the Authorino and the Limitador of its namespace.",
  // Loose, so that any upstream version's manifest is accepted and status can name what is not served.
  spec: z.looseObject({
    authorino: z.looseObject(authorinoSettings).optional().describe("Settings for the Authorino named authorino."),
    limitador: z.looseObject(limitadorSettings).optional().describe("Settings for the Limitador named limitador."),
  }),
});

export const Authorino = defineKind({
  apiVersion: "operator.authorino.kuadrant.io/v1beta1",
  kind: "Authorino",
  plural: "authorinos",
  external: true,
  spec: z.looseObject({
    ...authorinoSettings,
    clusterWide: z.boolean().optional(),
    supersedingHostSubsets: z.boolean().optional(),
  }),
});

export const Limitador = defineKind({
  apiVersion: "limitador.kuadrant.io/v1alpha1",
  kind: "Limitador",
  external: true,
  spec: rule(
    z.looseObject({ ...limitadorSettings, rateLimitHeaders: z.string().optional(), telemetry: z.string().optional() }),
    "!(has(self.storage) && has(self.storage.disk) && has(self.replicas) && self.replicas > 1)",
    "disk storage cannot be shared by several replicas",
  ),
});

export type Authorino = ObjectOf<typeof Authorino>;
export type Limitador = ObjectOf<typeof Limitador>;
