// Loaded into the operator by churn.ts. On SIGUSR2 it says how much memory there is, and how much survives a collection.
import { getHeapCodeStatistics, writeHeapSnapshot } from "node:v8";

let samples = 0;

process.on("SIGUSR2", () => {
  const rss = process.memoryUsage.rss();
  // Buffers that one collection finds dead are only given back in the next.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  const { code_and_metadata_size: compiled, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
  const code = compiled + bytecode;
  const folder = process.env.CHURN_SNAPSHOTS;
  if (folder && ++samples % 5 === 0) writeHeapSnapshot(`${folder}/${samples}.heapsnapshot`);
  console.log(`memory ${JSON.stringify({ rss, code, data: heapUsed + external - code })}`);
});
