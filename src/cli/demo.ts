/** `throughline demo`: plays the reports on an embedded control plane. */
import type { ControlPlane } from "../cluster/types.js";
import { type PlayOptions, play } from "../demo/play.js";
import { STORIES } from "../demo/stories.js";
import { exportLines } from "./shell.js";
import { stopRequested } from "./signals.js";

const print = (text: string) => void process.stdout.write(`${text}\n`);

async function stayUp(cluster: ControlPlane): Promise<void> {
  const interrupted = stopRequested();
  print(`
The cluster and the controllers are still running. In another terminal:

${exportLines(cluster)}
  kubectl get pulps,crdbclusters,kuadrants,ingresses --all-namespaces
  kubectl edit pulp packages -n pulp

Press Ctrl-C to stop.`);
  await interrupted;
}

/** Returns the exit status: 1 if an edit did not land. */
export async function demo(options: { stay?: boolean }, overrides: Partial<PlayOptions> = {}): Promise<number> {
  const afterwards = options.stay ? stayUp : undefined;
  return (await play({ stories: STORIES, print, afterwards, ...overrides })) ? 0 : 1;
}
