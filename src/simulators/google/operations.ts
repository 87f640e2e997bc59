/** Compute's writes answer at once with an operation, and take effect, or fail, when that is done. */
import { randomUUID } from "node:crypto";
import { type Project, Refusal } from "./project.js";

/** Links name Google's own host, whichever endpoint was called. */
export const linkTo = (path: string): string => `https://www.googleapis.com/compute/v1/${path}`;

export interface Operation {
  name: string;
  status: "PENDING" | "RUNNING" | "DONE";
  [field: string]: unknown;
}

export interface Write {
  type: string;
  /** The path of the resource. */
  target: string;
  /** Throws what the call itself is refused with. */
  check(): void;
  /** Throws what the operation ends with. */
  carryOut(): void;
}

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const KEPT = 10_000;

export class Operations {
  readonly #all = new Map<string, { operation: Operation; done: Promise<void> }>();
  readonly #busy = new Set<string>();

  constructor(
    private readonly project: Project,
    private readonly durationMs: number,
  ) {}

  get(name: string): { operation: Operation; done: Promise<void> } {
    const found = this.#all.get(name);
    if (!found) throw this.project.notFound("operations", name);
    return found;
  }

  /** A repeated `requestId` gets the first operation again, even one that failed. */
  start(requestId: string | null, write: Write): Operation {
    if (requestId !== null) {
      if (!UUID.test(requestId) || /^[0-]+$/.test(requestId)) {
        throw new Refusal(400, "invalid", `Invalid value for field 'requestId': '${requestId}'.`);
      }
      const earlier = [...this.#all.values()].find(({ operation }) => operation.clientOperationId === requestId);
      if (earlier) return earlier.operation;
    }
    write.check();
    if (this.#busy.has(write.target)) {
      throw new Refusal(400, "resourceNotReady", `The resource '${write.target}' is not ready`);
    }
    const name = `operation-${randomUUID()}`;
    const operation: Operation = {
      kind: "compute#operation",
      id: this.project.nextId(),
      name,
      clientOperationId: requestId ?? undefined,
      operationType: write.type,
      targetLink: linkTo(write.target),
      selfLink: linkTo(this.project.pathOf("operations", name)),
      status: "RUNNING",
      progress: 0,
      insertTime: new Date().toISOString(),
    };
    this.#busy.add(write.target);
    const done = new Promise<void>((resolve) => {
      this.project.after(this.durationMs, () => resolve(this.#finish(operation, write)));
    });
    this.#all.set(name, { operation, done });
    if (this.#all.size > KEPT) this.#all.delete(this.#all.keys().next().value as string);
    return operation;
  }

  #finish(operation: Operation, write: Write): void {
    this.#busy.delete(write.target);
    Object.assign(operation, { status: "DONE", progress: 100, endTime: new Date().toISOString() });
    try {
      write.carryOut();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const code = error.reason.replace(/[A-Z]/g, "_$&").toUpperCase();
      operation.error = { errors: [{ code, message: error.message }] };
      operation.httpErrorStatusCode = error.status;
    }
  }
}
