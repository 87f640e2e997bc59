/** The five bundled controllers, checked like anyone else's operator. */
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadControllers } from "../../dist/cli/load.js";
import { crdsOf } from "../../dist/runtime/install.js";
import { startGoogleSimulator } from "../../src/simulators/google/index.js";
import { startNgrokSimulator } from "../../src/simulators/ngrok/index.js";
import { CLI, check, file, ROOT } from "./harness.js";

async function expectClean(name: string, examples: string[], config: object = {}): Promise<void> {
  const controllers = await loadControllers([name]);
  const texts = examples.map((example) => readFileSync(join(ROOT, "examples", name, example), "utf8"));
  const sample = file(...texts, ...controllers.flatMap(({ install }) => install ?? []));
  const flags = ["--crd", file(...crdsOf(controllers, { external: true })), "--sample", sample];
  const { status, report, stdout, stderr } = await check(flags, [process.execPath, CLI, "run", name], config);
  console.log(stdout || stderr);
  expect({ status, open: report?.coverage.inconclusive }).toEqual({ status: 0, open: [] });
}

/** A command that prints a simulator's state. */
function outside(simulator: { stop(): unknown }, state: () => unknown): string[] {
  const path = file("{}");
  const timer = setInterval(() => {
    writeFileSync(`${path}.new`, JSON.stringify(state()));
    renameSync(`${path}.new`, path);
  }, 25);
  onTestFinished(async () => {
    clearInterval(timer);
    await simulator.stop();
  });
  return ["cat", path];
}

test("pulp", () => expectClean("pulp", ["pulp.yaml"]));

test("cockroach", () => expectClean("cockroach", ["crdbcluster.yaml"]));

test("kuadrant", () => expectClean("kuadrant", ["kuadrant.yaml", "authorino.yaml"]));

test("ngrok", async () => {
  const ngrok = await startNgrokSimulator({ rateLimit: false });
  const endpoints = () =>
    Object.fromEntries(ngrok.account.endpoints.map(({ url, traffic_policy }) => [url, traffic_policy]));
  await expectClean("ngrok", ["moduleset.yaml", "ingress.yaml"], {
    env: ngrok.env,
    outside: outside(ngrok, endpoints),
  });
});

test("managed-certs", async () => {
  const google = await startGoogleSimulator({ provisionMs: 50, propagationMs: 20, operationMs: 10 });
  const domains = () => ({
    certificates: [...google.project.certificates.values()].map(({ managed }) => managed?.domains.join()),
  });
  await expectClean("managed-certs", ["certificate.yaml"], { env: google.env, outside: outside(google, domains) });
});
