/** Starts the operator, and brings it back when it dies, as a kubelet would. */
import type { AuditEntry } from "../../cluster/types.js";
import { type Candidate, inFlight } from "./in-flight.js";
import type { Lab } from "./lab.js";

const START_LIMIT_MS = 120_000;
/** An operator that is talking but has not asked for our kind by then may do so only on demand. */
const LAZY_START_MS = 15_000;

/** A new process takes up every waiting case at once, and so may well run into the same race. */
const MOST_REVIVALS = 3;

export class Supervisor {
  /** Each death that did not recur, though the new process met the same objects. */
  readonly chanceDeaths: { words: string; candidates: Candidate[] }[] = [];
  /** Why a dead operator could not even be started. That ends the check. */
  failure: Error | undefined;
  readonly #lab: Lab;
  #isWatching = false;
  #reviving: Promise<void> | undefined;
  #revivalsLeft = 0;
  #diedAgain = false;

  constructor(lab: Lab) {
    this.#lab = lab;
    lab.parts.operator.onDeath = () => {
      if (this.#isWatching && !lab.learning) this.#reviving = this.#revive();
      else if (this.#revivalsLeft > 0) {
        this.#diedAgain = true;
        // One that was told to stop has not crashed, so the cases go on waiting.
        void lab.parts.operator.stop();
      }
    };
  }

  /** Starts it, or starts it again, and waits until it has read what exists. Returns its lists and watches of the parent's kind. */
  async start(): Promise<AuditEntry[]> {
    await this.#standDown();
    const listings = await this.#launch();
    this.#isWatching = true;
    return listings;
  }

  async stop(): Promise<void> {
    await this.#standDown();
    await this.#lab.parts.operator.stop();
  }

  async #standDown(): Promise<void> {
    await this.#reviving;
    this.#isWatching = false;
  }

  /** The cases wait meanwhile. If it dies each time it stays dead, which ends their waits: one of them is then to blame. */
  async #revive(): Promise<void> {
    const lab = this.#lab;
    const { operator, traffic } = lab.parts;
    const death = { words: operator.lastWords(), candidates: inFlight(lab) };
    const quiet = (ms: number): Promise<boolean> => {
      traffic.nudge(traffic.own);
      return traffic.settle(traffic.own, ms, lab.patienceMs);
    };
    this.#isWatching = false;
    traffic.isHeld = true;
    try {
      this.#revivalsLeft = MOST_REVIVALS;
      do {
        await operator.stop();
        // What it died of may be a rollout, which ends without it.
        await quiet(traffic.calmMs);
        this.#revivalsLeft--;
        this.#diedAgain = false;
        await this.#launch();
        if (!this.#diedAgain) await quiet(lab.slowMs);
      } while (this.#diedAgain);
      this.chanceDeaths.push(death);
    } catch (error) {
      if (!operator.crash) this.failure = error as Error;
    } finally {
      for (const { trace } of lab.open) traffic.nudge(trace);
      traffic.isHeld = false;
      this.#revivalsLeft = 0;
      this.#diedAgain = false;
      this.#isWatching = true;
    }
  }

  async #launch(): Promise<AuditEntry[]> {
    const lab = this.#lab;
    const { operator, traffic, parentType } = lab.parts;
    const ofParents = (): AuditEntry[] =>
      traffic.takeListings().filter(({ objectRef }) => objectRef?.resource === parentType.plural);
    await operator.stop();
    // Otherwise the new process waits for the old one's lease to run out.
    for (const lease of traffic.leases.values()) {
      await lab.api.delete({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", ...lease });
    }
    traffic.stimulate(traffic.own);
    traffic.takeListings();
    operator.start();
    const started = Date.now();
    const listings: AuditEntry[] = [];
    const isLazy = (): boolean => traffic.own.served && Date.now() - started > LAZY_START_MS;
    while (listings.length === 0 && !isLazy() && !this.#diedAgain) {
      if (Date.now() - started > START_LIMIT_MS)
        throw lab.failure("The operator made no request in two minutes. Does it read KUBECONFIG?");
      await traffic.settle(traffic.own, 0, START_LIMIT_MS);
      listings.push(...ofParents());
    }
    await traffic.settle(traffic.own, 2 * traffic.calmMs, LAZY_START_MS);
    return [...listings, ...ofParents()];
  }
}
