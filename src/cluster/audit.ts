/** The API server's audit log: what it is told to record, and a reader that follows the file. */
import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import type { AuditEntry, AuditLog, AuditOptions, AuditQuery } from "./types.js";

/** Members of this group are recorded, and so are service accounts. Our own components are neither. */
export const AUDITED_GROUP = "throughline:audited";

const WRITE_VERBS = ["create", "update", "patch", "delete", "deletecollection"];

export function auditPolicy({ bodies = false }: AuditOptions): object {
  const userGroups = [AUDITED_GROUP, "system:serviceaccounts"];
  return {
    apiVersion: "audit.k8s.io/v1",
    kind: "Policy",
    omitStages: ["RequestReceived"],
    rules: [
      ...(bodies ? [{ level: "RequestResponse", userGroups, verbs: WRITE_VERBS }] : []),
      // Only the body of a delete tells whether it is a dry run.
      { level: "Request", userGroups, verbs: ["delete", "deletecollection"] },
      { level: "Metadata", userGroups },
    ],
  };
}

interface AuditEvent extends Pick<AuditEntry, "verb" | "objectRef" | "requestObject" | "responseObject"> {
  auditID: string;
  stage: string;
  requestURI: string;
  user: { username: string };
  responseStatus?: { code?: number; message?: string };
  requestReceivedTimestamp: string;
  stageTimestamp: string;
}

function parseLine(line: string): AuditEvent {
  try {
    return JSON.parse(line);
  } catch {
    // A server that is killed in mid-line leaves a fragment, to which its successor appends.
    return JSON.parse(line.slice(line.lastIndexOf('{"kind":"Event","apiVersion":"audit.k8s.io/')));
  }
}

function entryOf(event: AuditEvent): AuditEntry {
  const { verb, objectRef, requestObject, responseObject } = event;
  const dryDelete =
    verb.startsWith("delete") && Boolean((requestObject as { dryRun?: string[] } | undefined)?.dryRun?.length);
  return {
    id: event.auditID,
    user: event.user.username,
    verb,
    uri: event.requestURI,
    objectRef,
    subresource: objectRef?.subresource,
    dryRun: dryDelete || /[?&]dryRun=All\b/.test(event.requestURI),
    code: event.responseStatus?.code ?? 0,
    message: event.responseStatus?.message,
    time: Date.parse(event.requestReceivedTimestamp),
    answeredAt: Date.parse(event.stageTimestamp),
    requestObject,
    responseObject,
  };
}

export function isWrite(entry: AuditEntry): boolean {
  return WRITE_VERBS.includes(entry.verb) && !entry.dryRun && entry.objectRef !== undefined;
}

export class AuditReader implements AuditLog {
  readonly #path: string | undefined;
  readonly #buffer = Buffer.allocUnsafe(1 << 18);
  readonly #decoder = new StringDecoder("utf8");
  /** Long-running requests that were logged at their start, and will be again at their end. */
  readonly #open = new Set<string>();
  #offset = 0;
  #unfinishedLine = "";
  #entries: AuditEntry[] = [];
  #drained = 0;

  /** Without a path every call throws: an empty answer would pass for "no writes". */
  constructor(path: string | undefined) {
    this.#path = path;
  }

  mark(): number {
    this.#read();
    return this.#drained + this.#entries.length;
  }

  entries({ since = this.#drained, user, namespace, resource }: AuditQuery = {}): AuditEntry[] {
    if (since < this.#drained) throw new Error(`Audit mark ${since} lies before entries that drain() has taken.`);
    this.#read();
    return this.#entries
      .slice(since - this.#drained)
      .filter(
        (entry) =>
          (user === undefined || entry.user === user) &&
          (namespace === undefined || entry.objectRef?.namespace === namespace) &&
          (resource === undefined || entry.objectRef?.resource === resource),
      );
  }

  writes(query?: AuditQuery): AuditEntry[] {
    return this.entries(query).filter(isWrite);
  }

  drain(): AuditEntry[] {
    this.#drained = this.mark();
    return this.#entries.splice(0);
  }

  #read(): void {
    if (!this.#path) throw new Error("This control plane keeps no audit log. Start it without `audit: false`.");
    if (!existsSync(this.#path)) throw new Error("The audit log went with its control plane. Read it before stop().");
    const file = openSync(this.#path, "r");
    try {
      for (;;) {
        const size = readSync(file, this.#buffer, 0, this.#buffer.length, this.#offset);
        if (size === 0) return;
        this.#offset += size;
        const lines = (this.#unfinishedLine + this.#decoder.write(this.#buffer.subarray(0, size))).split("\n");
        this.#unfinishedLine = lines.pop() ?? "";
        for (const line of lines) this.#add(line);
      }
    } finally {
      closeSync(file);
    }
  }

  #add(line: string): void {
    const event = parseLine(line);
    if (this.#open.delete(event.auditID)) return;
    if (event.stage === "ResponseStarted") this.#open.add(event.auditID);
    this.#entries.push(entryOf(event));
  }
}
