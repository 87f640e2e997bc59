import { fork } from "node:child_process";
import { describeExit, type Exit } from "../../cluster/guard.js";
import { UsageError } from "../errors.js";
import type { Calls, Reply } from "./worker.js";

const STOP_GRACE_MS = 3000;

/** One version of the controllers, in a process of its own. */
export class Version {
  readonly #child = fork(new URL("./worker.js", import.meta.url), { serialization: "advanced" });
  readonly exited = new Promise<Exit>((resolve) => {
    this.#child.once("exit", (code, signal) => resolve({ code, signal }));
    this.#child.once("error", () => resolve({ code: 127, signal: null }));
  });

  call<Name extends keyof Calls>(call: Name, ...[argument]: Parameters<Calls[Name]>): ReturnType<Calls[Name]> {
    return new Promise<unknown>((resolve, reject) => {
      this.#child.on("message", ({ call: answered, result, failure }: Reply) => {
        if (answered !== call) return;
        if (failure) reject(new (failure.status === 2 ? UsageError : Error)(failure.text));
        else resolve(result);
      });
      void this.exited.then((exit) => reject(new Error(`The controllers' process ${describeExit(exit)}.`)));
      // A failed send means that the process has ended, which is reported above.
      this.#child.send({ call, argument }, () => {});
    }) as ReturnType<Calls[Name]>;
  }

  /** Lets running reconciles finish, but does not wait long for one that loops. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), STOP_GRACE_MS);
    await this.call("stop").catch(() => {});
    clearTimeout(timer);
    await this.kill();
  }

  async kill(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.exited;
  }
}
