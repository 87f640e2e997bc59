import { beforeAll, expect, onTestFinished, test } from "vitest";
import ngrokController from "../../src/controllers/ngrok/index.js";
import { crdsOf } from "../../src/runtime/install.js";
import { readVerdict } from "../../src/runtime/verdict.js";
import { Ingress } from "../../src/schema/builtin.js";
import { startNgrokSimulator } from "../../src/simulators/ngrok/index.js";
import { useCluster } from "../support/cluster.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { eventually, spawnOperator, startOperator } from "../support/operator.js";
import { google, ingress, moduleSet } from "./ngrok-objects.js";
import { installClass, newTenant } from "./ngrok-tenant.js";

// No pods: these tests are about the account, and end at Synced.
const cluster = useCluster({ crds: crdsOf([ngrokController]), controllerManager: false });
beforeAll(() => installClass(cluster));

const member = { email: "a@example.com" };

async function protectedShop(options: Parameters<typeof startNgrokSimulator>[0] = {}) {
  const ngrok = await startNgrokSimulator({ rateLimit: false, ...options });
  onTestFinished(() => ngrok.stop());
  const team = await newTenant(cluster, ngrok);
  const seenOpen: number[] = [];
  ngrok.afterWrite(({ writeNumber }) => {
    if ([team.status(), team.status("/", { email: "b@example.com" })].includes(200)) seenOpen.push(writeNumber!);
  });
  await team.apply(moduleSet("login", google(member.email)), team.ingress("shop", { modules: "login" }));
  async function operate() {
    const namespaces = [team.namespace];
    const operator = await startOperator(cluster, ngrokController, { env: ngrok.env, namespaces });
    onTestFinished(() => operator.stop());
  }
  async function expectOneOfEach() {
    await eventually(async () => {
      expect((await team.condition("shop", "Synced"))?.status).toBe("True");
      const { domains, endpoints, credentials } = ngrok.account;
      const { deployments, configs, secrets, token } = await team.agents();
      const counts = [domains, endpoints, credentials, deployments, configs, secrets].map(({ length }) => length);
      expect([counts, token]).toEqual([[1, 1, 1, 1, 1, 1], credentials[0]?.token]);
    });
    await team.startAgent();
    expect([team.visit("/", member).upstream, seenOpen]).toEqual([`http://shop.${team.namespace}.svc:80`, []]);
  }
  return { ngrok, team, operate, expectOneOfEach };
}

/** Kills the operator once its nth write has taken effect, before it hears so. Returns that write, if there was one. */
async function killAfterWrite(n: number) {
  const shop = await protectedShop();
  const proxy = await startFaultProxy(cluster.connection);
  const child = spawnOperator(cluster, ["ngrok", "--namespace", shop.team.namespace], {
    ...shop.ngrok.env,
    KUBECONFIG: proxy.kubeconfig,
  });
  let writes = 0;
  let fatal: string | undefined;
  const count = async (method: string, path: string) => {
    if (path.includes("/events") || ++writes !== n) return undefined;
    fatal = `${method} ${path}`;
    await child.kill();
    return "drop" as const;
  };
  proxy.afterWrite = ({ method, path }) => count(method, path);
  const unhook = shop.ngrok.afterWrite(({ method, url }) => count(method, url.pathname));
  try {
    await eventually(async () =>
      expect(fatal ?? (await shop.team.condition("shop", "Synced"))?.status, child.output()).toMatch(/^True$|\//),
    );
  } finally {
    await child.kill();
    await proxy.stop();
    unhook();
  }
  await shop.operate();
  return { fatal, expectOneOfEach: shop.expectOneOfEach };
}

test("killed after each write of a creation in turn, it ends with one of each and never serves open", async () => {
  const runs: Awaited<ReturnType<typeof killAfterWrite>>[] = [];
  while (runs.every(({ fatal }) => fatal)) {
    runs.push(...(await Promise.all([1, 2].map((step) => killAfterWrite(runs.length + step)))));
  }
  for (const run of runs) await run.expectOneOfEach();
  const killedAfter = runs.map(({ fatal }) => fatal).join("\n");
  for (const written of ["reserved_domains", "endpoints", "credentials", "secrets", "configmaps", "deployments"]) {
    expect(killedAfter).toMatch(new RegExp(`POST .*/${written}`));
  }
  expect(killedAfter).toMatch(/PATCH .*ingresses\/shop\/status/);
}, 300_000);

test("lost replies, late listings, a 429 and a 500 make no duplicates", async () => {
  const shops = await Promise.all(
    ["/reserved_domains", "/endpoints", "/credentials"].map(async (path) => {
      const shop = await protectedShop({ listLagMs: 1000 });
      const on = ({ method, url }: { method: string; url: URL }) => method === "POST" && url.pathname === path;
      shop.ngrok.inject({ on, times: 1, fault: { status: 429, headers: { "retry-after": "1" } } });
      shop.ngrok.inject({ on, times: 1, fault: "lose-reply" });
      shop.ngrok.inject({ on: "read", times: 1, fault: { status: 500 } });
      await shop.operate();
      return shop;
    }),
  );
  for (const shop of shops) await shop.expectOneOfEach();
});

test("200 Ingresses at rest take under 60 requests a minute at the default interval", async () => {
  const ngrok = await startNgrokSimulator({ rateLimit: false });
  onTestFinished(() => ngrok.stop());
  const team = await newTenant(cluster, ngrok);
  const names = Array.from({ length: 200 }, (_, i) => `shop-${i}`);
  await team.apply(moduleSet("login", google(member.email)));
  await Promise.all(names.map((name) => team.apply(ingress(name, { host: `${name}.ngrok.app`, modules: "login" }))));
  const { namespace } = team;
  const options = { env: ngrok.env, namespaces: [namespace], pollIntervalMs: 1000 };
  const operator = await startOperator(cluster, ngrokController, options);
  onTestFinished(() => operator.stop());
  const isSynced = ({ type, status }: { type: string; status: string }) => type === "Synced" && status === "True";
  await eventually(async () => {
    expect(ngrok.account.credentials).toHaveLength(200);
    await operator.idle();
    const all = await cluster.api.list(Ingress, { namespace });
    expect(all.filter((each) => readVerdict(each, "ngrok")?.conditions.some(isSynced))).toHaveLength(200);
  }, 240_000);
  // The agents' endpoints are listed too.
  const { configs, secrets } = await team.agents();
  for (const [index, { data }] of configs.entries()) {
    ngrok.account.startAgent(data["ngrok.yml"], Buffer.from(secrets[index].data.authtoken, "base64").toString());
  }

  const [from, mark] = [ngrok.calls.length, cluster.audit.mark()];
  const polls = () => ngrok.calls.slice(from).filter(({ url }) => url.href.endsWith("/endpoints?limit=100")).length;
  await eventually(() => expect(polls()).toBeGreaterThanOrEqual(4));
  const calls = ngrok.calls.slice(from);
  const pollsPerMinute = 2;
  expect(calls.filter(({ method }) => method !== "GET")).toEqual([]);
  expect(new Set(calls.map(({ url }) => url.href)).size).toBe(8);
  expect((calls.length / polls()) * pollsPerMinute).toBeLessThan(60);
  expect(operator.writes(mark)).toEqual([]);
}, 300_000);
