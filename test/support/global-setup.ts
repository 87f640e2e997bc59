import { findBinaries, printProgress } from "../../src/cluster/binaries.js";
import { messageOf } from "../../src/kube/errors.js";

/** Fetches the control plane's binaries once, so that no test's timeout has to cover a download. */
export default async function setup(): Promise<void> {
  // Tests of pure code can still run; the others fail with this same message.
  await findBinaries().catch((error) => printProgress(messageOf(error)));
}
