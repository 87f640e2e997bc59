/** The usual work queue, for the Node peers: a key waits once, runs once at a time, and is retried if it fails. */
const RETRY_MS = 20;

export function workQueue(concurrency: number, work: (key: string) => Promise<void>): (key: string) => void {
  const waiting = new Set<string>();
  const running = new Set<string>();
  const again = new Set<string>();

  function add(key: string): void {
    (running.has(key) ? again : waiting).add(key);
    for (const next of waiting) {
      if (running.size >= concurrency) return;
      void run(next);
    }
  }

  async function run(first: string): Promise<void> {
    for (let key: string | undefined = first; key !== undefined; [key] = waiting) {
      waiting.delete(key);
      running.add(key);
      try {
        await work(key);
      } catch (error) {
        console.error(key, String(error));
        setTimeout(add, RETRY_MS, key);
      }
      running.delete(key);
      if (again.delete(key)) waiting.add(key);
    }
  }

  return add;
}
