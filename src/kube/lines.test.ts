import fc from "fast-check";
import { expect, test } from "vitest";
import { lineSplitter } from "./lines.js";

test("lines come out whole wherever the chunks end, and an unfinished one never does", () => {
  const line = fc.string({ unit: "grapheme" }).map((text) => JSON.stringify(`é€😀${text}`));
  fc.assert(
    fc.property(fc.array(line), fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 }), (lines, sizes) => {
      const bytes = Buffer.from(`\n${lines.map((text) => `${text}\n`).join("")}{"cut`);
      const seen: string[] = [];
      const feed = lineSplitter((text) => seen.push(text));
      for (let at = 0, i = 0; at < bytes.length; i++) {
        const size = sizes[i % sizes.length]!;
        feed(bytes.subarray(at, at + size));
        at += size;
      }
      expect(seen).toEqual(lines);
    }),
  );
});
