import { ConfigMap, Deployment } from "throughline";
import { assertEveryFieldHasEffect, render } from "throughline/testing";
import { expect, test } from "vitest";
import controller from "../src/controller.js";

const site = { metadata: { name: "hello" }, spec: { page: "Hello" } };

test("a site gets its page and one replica", async () => {
  const { child, status } = await render(controller, site);
  expect(child(ConfigMap).data).toEqual({ "index.html": "Hello" });
  expect(child(Deployment).spec?.replicas).toBe(1);
  expect(status).toEqual({ url: "http://hello.default.svc" });
});

test("every field of the spec has an effect", () => assertEveryFieldHasEffect(controller, site));
