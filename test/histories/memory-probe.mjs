// Loaded into the operator by churn.ts. On SIGUSR2 it says how much memory there is, and how much survives a collection.
process.on("SIGUSR2", () => {
  const rss = process.memoryUsage.rss();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  console.log(`memory ${JSON.stringify({ rss, live: heapUsed + external })}`);
});
