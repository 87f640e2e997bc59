import { afterEach, expect, test, vi } from "vitest";
import { NgrokClient } from "./client.js";
import { Authtoken } from "./resources.js";

afterEach(() => void vi.useRealTimers());

test("the token of a credential that someone else deleted is forgotten, but not one that a listing lags behind", async () => {
  vi.useFakeTimers();
  const listed: object[] = [{ id: "kept" }];
  let created = "";
  const client = new NgrokClient(
    { NGROK_API_ADDR: "http://127.0.0.1:1", NGROK_API_KEY: "key" },
    {
      spend: async () => {},
      conceal() {},
      fetch: async (_url, init) =>
        Response.json(init?.method === "POST" ? { id: created, token: `${created}-token` } : { credentials: listed }),
    },
  );
  for (created of ["kept", "deleted"]) {
    await Authtoken.create(client, { properties: { acl: [], serial: 1 }, mark: "", stableName: "", requestId: "" });
  }
  await Authtoken.find(client);
  expect([...client.authtokens.keys()]).toEqual(["kept", "deleted"]);
  vi.advanceTimersByTime(120_000);
  expect(await Authtoken.find(client)).toMatchObject([{ id: "kept", state: { token: "kept-token" } }]);
  expect([...client.authtokens.keys()]).toEqual(["kept"]);
});
