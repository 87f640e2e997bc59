/** The runtime's own pass, run with dry runs in the place of writes: what `plan` and `explain` are made of. */
import type { Controller } from "../render/controller.js";
import { type KubeObject, objectKey, refOf, typeKey } from "../schema/object.js";
import { Host } from "./host.js";
import { Membership, type Roster } from "./membership.js";
import type { OperatorOptions } from "./options.js";
import { Pass } from "./pass.js";
import { type PassResult, reconcile } from "./reconcile.js";
import { openSources } from "./runner.js";
import type { Sources } from "./sources.js";
import { newUnit } from "./unit.js";

export interface Previewed extends PassResult {
  /** Its `steps`, `problems` and `children`. Mask what you show with its `secrets`. */
  pass: Pass;
}

export class Preview {
  readonly #host: Host;
  readonly #opened = new Map<Controller, { sources: Sources; membership: Membership }>();

  private constructor(options: OperatorOptions) {
    this.#host = new Host(options);
  }

  /** Fills the caches and lists the outside resources. Nothing here can write: the host never leads. */
  static async open(options: OperatorOptions): Promise<Preview> {
    const preview = new Preview(options);
    const host = preview.#host;
    try {
      await host.learnClusterId();
      for (const controller of options.controllers) {
        const sources = await openSources(host, controller);
        await sources.settled();
        const membership = new Membership(sources);
        for (const informer of sources.parents.informers) {
          if (informer.refusal) throw informer.refusal;
          for (const key of informer.keys()) membership.update(informer.get(key) as KubeObject, false);
        }
        preview.#opened.set(controller, { sources, membership });
      }
      await Promise.all([...host.inventories.values()].map((inventory) => inventory.start()));
    } catch (error) {
      host.close();
      throw error;
    }
    return preview;
  }

  /** The units of every stored parent, and of the parents among `objects`, as they are and as they would be. */
  unitsOf(controller: Controller, objects: readonly KubeObject[] = []): string[] {
    const { sources, membership } = this.#of(controller);
    const stored = sources.parents.informers.flatMap((informer) =>
      [...informer.keys()].map((key) => informer.get(key) as KubeObject),
    );
    const given = objects.filter((object) => typeKey(object) === typeKey(controller.for));
    return [...new Set([...stored, ...given].flatMap((parent) => membership.unitsOf(parent)))];
  }

  /** The units that one parent belongs to, or has not finished leaving. */
  unitsOfParent(controller: Controller, parent: KubeObject): string[] {
    return this.#of(controller).membership.unitsOf(parent);
  }

  /** One pass over a unit, as if `objects` (parents or references, as the server would store them) were applied. */
  async run(
    controller: Controller,
    id: string,
    objects: readonly KubeObject[] = [],
    mode: "dry" | "local" = "dry",
  ): Promise<Previewed> {
    const { sources, membership } = this.#of(controller);
    const unit = newUnit(id);
    const parents = objects.filter((object) => typeKey(object) === typeKey(controller.for));
    const roster: Roster = membership.roster(unit, parents);
    const overlay = new Map(objects.map((object) => [objectKey(refOf(object)), object]));
    const pass = new Pass(sources, membership, unit, roster, { mode, overlay });
    return { pass, ...(await reconcile(pass)) };
  }

  close(): void {
    this.#host.close();
  }

  #of(controller: Controller) {
    const opened = this.#opened.get(controller);
    if (!opened) throw new Error(`The controller "${controller.name}" was not given to Preview.open.`);
    return opened;
  }
}
