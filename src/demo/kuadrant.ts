import kuadrant from "../controllers/kuadrant/index.js";
import { Authorino, Kuadrant } from "../controllers/kuadrant/kinds.js";
import type { Outcome, Story } from "./story.js";

const IMAGE = "registry.example.com/authorino:patched";

export const kuadrantStory: Story = {
  name: "kuadrant",
  report: "kuadrant-operator #393",
  problem:
    "Review stalled over who wins when a Kuadrant and its Authorino both have a setting, and over what removing it does. " +
    "Here the parent wins, and each side's idea of removal is a mode.",
  controllers: [kuadrant],
  async play(stage) {
    const [parent, authorino] = [stage.ref(Kuadrant, "kuadrant"), stage.ref(Authorino, "authorino")];
    const setting = (path: string, becomes: string | undefined): Outcome => ({
      label: `Authorino spec.${path}`,
      read: () => stage.field(authorino, `spec.${path}`),
      becomes,
    });
    const change = (mode: string, settings: object) =>
      stage.api.patch(parent, {
        metadata: { annotations: { "throughline.dev/ownership": mode } },
        spec: { authorino: settings },
      });
    const readChildOnly = () => stage.field(parent, 'status.conditions[{"type":"ChildOnlySettings"}].message');
    const childOnly = (becomes: RegExp): Outcome => ({
      label: "Kuadrant, condition ChildOnlySettings",
      read: readChildOnly,
      becomes,
    });

    await stage.apply("authorino.yaml");
    await stage.edit({
      say: "Create a Kuadrant that asks for 2 replicas and tracing",
      make: () => stage.apply("kuadrant.yaml", { quietly: true }),
      outcomes: [setting("replicas", "2"), setting("tracing.tags.env", "test"), setting("image", IMAGE)],
    });
    await stage.until("the Kuadrant's status", readChildOnly);
    await stage.edit({
      say: "Layered: remove replicas from the Kuadrant, and the Authorino's own value is back",
      make: () => change("layered", { replicas: null }),
      outcomes: [setting("replicas", "3"), childOnly(/spec\.authorino\.replicas/)],
    });
    await stage.edit({
      say: "Keep: remove tracing, and it stays as the Authorino's own",
      make: () => change("keep", { tracing: null }),
      outcomes: [setting("tracing.tags.env", "test"), childOnly(/spec\.authorino\.tracing/)],
    });
    await stage.edit({
      say: "Exclusive: only the Kuadrant counts, for the fields that it could set",
      make: () => change("exclusive", {}),
      outcomes: [setting("replicas", undefined), setting("tracing.tags.env", undefined), setting("image", IMAGE)],
    });
  },
};
