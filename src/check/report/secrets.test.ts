import { expect, test } from "vitest";
import { withoutSecrets } from "./secrets.js";

test("a Secret's values are masked wherever the operator has copied them, and names stay", () => {
  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "db" },
    data: { user: btoa("postgres") },
    stringData: { password: 'hunter"2' },
  };
  const finding = {
    child: "ConfigMap postgres",
    message: 'cannot log in as postgres with hunter"2',
    evidence: [{ expected: JSON.stringify('hunter"2x'), seen: btoa('hunter"2') }],
  };
  expect(withoutSecrets(finding, [secret])).toEqual({
    child: "ConfigMap postgres",
    message: "cannot log in as (a secret value) with (a secret value)",
    evidence: [{ expected: '"(a secret value)x"', seen: "(a secret value)" }],
  });
});
