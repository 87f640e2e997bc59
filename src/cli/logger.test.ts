import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { consoleLine } from "./logger.js";

test("a console line stays one line, whatever an object's text holds", () => {
  const entry = {
    level: "warn",
    ts: "2026-01-02T03:04:05.678Z",
    msg: "a\nb",
    key: "x/y",
    text: "\u001b[2J\u202e",
    n: [1],
  };
  expect(stripVTControlCharacters(consoleLine(JSON.stringify(entry)))).toBe(
    "03:04:05.678 WARN  a\\u000ab key=x/y text=\\u001b[2J\\u202e n=[1]\n",
  );
});
