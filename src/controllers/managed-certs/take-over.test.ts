import { describe, expect, it } from "vitest";
import { upstreamCertificateOf } from "./take-over.js";

const entry = (Namespace: string, Name: string, SslCertificateName: string) =>
  JSON.stringify({ Key: { Namespace, Name }, Value: { SslCertificateName, SoftDeleted: true } });
const ours = entry("shop", "tools", "mcrt-1");

describe("upstreamCertificateOf", () => {
  it.each([
    ["reads past entries that are broken", ["{", "null", '{"Key":1}', ours], "mcrt-1"],
    ["gives nothing of another namespace", [entry("bank", "tools", "mcrt-1")], undefined],
    ["gives nothing that another object has too", [ours, entry("bank", "vault", "mcrt-1")], undefined],
    ["gives nothing if there are two", [ours, entry("shop", "tools", "mcrt-2")], undefined],
  ])("%s", (_claim, entries, expected) => {
    const data = Object.fromEntries(entries.entries());
    expect(upstreamCertificateOf({ namespace: "shop", name: "tools" }, data)).toBe(expected);
  });
});
