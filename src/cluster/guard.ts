/**
 * Processes and folders that cannot outlive us. No exit handler runs on SIGKILL, so each is watched by a small
 * shell that blocks on a pipe from this process: the kernel closes the pipe however we end.
 */
import { type ChildProcess, spawn } from "node:child_process";
import { appendFileSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { blockUntilHalted } from "./halt.js";

export interface GuardedOptions {
  /** The whole environment; nothing is inherited. */
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** Stdout and stderr are appended to this file. */
  logFile?: string;
  /** Gets stdout and stderr as they come. */
  onOutput?: (text: string) => void;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface GuardedProcess {
  readonly pid: number;
  /** Never rejects. A command that cannot be run exits with 126 or 127, and its output says why. */
  readonly exited: Promise<Exit>;
  /** `undefined` while it runs. */
  readonly exit: Exit | undefined;
  /** The last lines of its output. */
  tail(lines?: number): string;
  /** Signals the command alone, unless it has ended. With SIGSTOP, it returns once the command has halted. */
  signal(signal: NodeJS.Signals): void;
  /** Ends the command and all that it started: SIGTERM first if `graceMs` is given, then SIGKILL. */
  stop(graceMs?: number): Promise<Exit>;
}

// The watcher shares the command's process group, so `kill 0` can never hit a stranger who was given a reused id.
const WATCH_THEN_EXEC = `( (trap '' HUP INT TERM; read _ <&3; kill -9 0) >/dev/null 2>&1 & ); exec "$@" 3<&-`;
// The pause lets the processes that write into the folder die first.
const WATCH_THEN_REMOVE = `trap '' HUP INT TERM; read _; sleep 1; rm -rf -- "$1" || { sleep 5; rm -rf -- "$1"; }`;
const TAIL_CHARS = 32_000;
const LAST_OUTPUT_MS = 1000;

/** Runs a command in a process group of its own, which ends when the command does, or when this process does. */
export function spawnGuarded(command: string, args: readonly string[], options: GuardedOptions): GuardedProcess {
  const child = spawn("/bin/sh", ["-c", WATCH_THEN_EXEC, "throughline", command, ...args], {
    env: options.env,
    cwd: options.cwd,
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  let output = "";
  let exit: Exit | undefined;
  const record = (text: string): void => {
    output = (output + text).slice(-TAIL_CHARS);
    options.onOutput?.(text);
    try {
      if (options.logFile) appendFileSync(options.logFile, text);
    } catch {
      // A removed folder or a full disk must not crash us; `tail` still has the text.
    }
  };
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding("utf8").on("data", record);
  child.on("error", (error) => record(`Cannot run ${command} in ${options.cwd ?? process.cwd()}: ${error.message}\n`));
  const exited = ending(child).then((result) => {
    exit = result;
    return result;
  });

  return {
    pid: child.pid ?? Number.NaN,
    exited,
    get exit(): Exit | undefined {
      return exit;
    },
    tail: (lines = 20) => output.trimEnd().split("\n").slice(-lines).join("\n"),
    signal(signal): void {
      if (child.kill(signal) && signal === "SIGSTOP" && child.pid) blockUntilHalted(child.pid);
    },
    stop(graceMs = 0): Promise<Exit> {
      child.kill(graceMs > 0 ? "SIGTERM" : "SIGKILL");
      const timer = setTimeout(() => child.kill("SIGKILL"), graceMs);
      return exited.finally(() => clearTimeout(timer));
    },
  };
}

function ending(child: ChildProcess): Promise<Exit> {
  return new Promise((resolve) => {
    child.once("error", () => resolve({ code: 127, signal: null }));
    child.once("exit", (code, signal) => {
      child.stdio[3]?.destroy();
      // A descendant that left the group may hold the output open for ever.
      const timer = setTimeout(() => {
        for (const stream of child.stdio) stream?.destroy();
      }, LAST_OUTPUT_MS);
      child.once("close", () => {
        clearTimeout(timer);
        resolve({ code, signal });
      });
    });
  });
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `was ended by ${signal}` : `exited with status ${code}`;
}

export interface GuardedFolder {
  readonly path: string;
  remove(): Promise<void>;
}

/** Makes a folder that only this user can enter, named `prefix` and six random characters. */
export function guardedFolder(prefix: string): GuardedFolder {
  const path = mkdtempSync(prefix);
  const watcher = spawn("/bin/sh", ["-c", WATCH_THEN_REMOVE, "throughline", path], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const gone = new Promise((resolve) => watcher.once("exit", resolve).once("error", resolve));
  watcher.unref();
  return {
    path,
    async remove(): Promise<void> {
      await rm(path, { recursive: true, force: true, maxRetries: 3 });
      watcher.ref();
      watcher.kill("SIGKILL");
      await gone;
    },
  };
}
