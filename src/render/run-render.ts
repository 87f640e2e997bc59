/** Runs a controller's `render` against a world, and collects what it declares. */
import { Secret } from "../schema/builtin.js";
import { parseDuration } from "../schema/duration.js";
import { clone, isObject, type JsonObject } from "../schema/json.js";
import type { Kind } from "../schema/kind.js";
import { describe, type KubeObject, type ObjectRef, objectKey, type Resource, typeKey } from "../schema/object.js";
import type { Concealer } from "./concealer.js";
import type { Context, Dependency, ListOptions, ManageOptions, OutsideOptions, ReadOptions } from "./context.js";
import type { Controller } from "./controller.js";
import { toBody, toPlain } from "./declare.js";
import { dataWith, GENERATED_ID, generatedSecretName } from "./generate.js";
import { LIMITS } from "./limits.js";
import { type AnyOutsideKind, isOutsideKind } from "./outside-kind.js";
import { parseParent, parseReference } from "./parse.js";
import type { Declared, DeclaredChild, DeclaredOutside, DeclaredPatch, Rendering, World } from "./rendering.js";
import { RenderError } from "./rendering.js";
import { withRollAnnotation } from "./roll.js";
import { track } from "./tracking.js";

/** What is rendered, and all that stays the same from one render of it to the next within a pass. */
export interface Subject {
  controller: Controller;
  config: unknown;
  namespace: string | undefined;
  /** The parent's name, or the group's key. */
  key: string;
  /** The parent, or the group's members, as stored. */
  members: readonly KubeObject[];
  now: Date;
  secrets: Concealer;
  /** Generated values that are not stored yet. */
  fresh: Map<string, string>;
}

export const RUNTIME_CONDITIONS = ["Synced", "Ready", "Effective", "Stalled", "Reconciling"];
const REASON = /^[A-Za-z][A-Za-z0-9_]{0,127}$/;

export function mayReach(controller: Controller, home: string | undefined, namespace: string | undefined): boolean {
  const { crossNamespace } = controller;
  if (home === undefined || namespace === home || crossNamespace === true) return true;
  return namespace !== undefined && crossNamespace.includes(namespace);
}

function misuse(message: string): never {
  throw new RenderError("RenderFailed", message);
}

class Collector {
  readonly rendering: Rendering = {
    declared: [],
    status: {},
    conditions: [],
    reports: [],
    ignored: [],
    renderAgainAt: undefined,
    inputs: [],
    tracked: [],
  };
  readonly #byHandle = new Map<unknown, Declared>();
  readonly #keys = new Set<string>();
  #generated: DeclaredChild | undefined;
  #reads = 0;

  constructor(
    readonly subject: Subject,
    readonly world: World,
  ) {}

  view(kind: Kind, object: KubeObject, parsed: KubeObject, claims: readonly string[], isMember: boolean): KubeObject {
    if (claims.length === 0) return parsed;
    const tracked = { object, kind, claims, touched: new Set<string>(), isMember };
    this.rendering.tracked.push(tracked);
    return track(parsed, tracked);
  }

  #assertListed(list: "reads" | "manages" | "patches", kind: Kind | AnyOutsideKind): void {
    const { controller } = this.subject;
    const same = (other: Kind | AnyOutsideKind) =>
      other === kind || (other.kind === kind?.kind && (other as Kind).apiVersion === (kind as Kind).apiVersion);
    if (!controller[list].some(same))
      misuse(`Add ${kind?.kind} to \`${list}\` of the controller "${controller.name}".`);
  }

  #namespaceFor(kind: Kind, given: string | undefined, what: string): string | undefined {
    if (!kind.namespaced) return undefined;
    const namespace = given === "*" ? undefined : (given ?? this.subject.namespace);
    if (given === undefined && namespace === undefined) misuse(`${what}: the parent has no namespace, so name one.`);
    if (!mayReach(this.subject.controller, this.subject.namespace, namespace)) {
      const where = namespace ? `the namespace ${namespace}` : "other namespaces";
      throw new RenderError("CrossNamespace", `${what}: this controller's \`crossNamespace\` does not cover ${where}.`);
    }
    return namespace;
  }

  #refTo(kind: Kind, name: unknown, namespace: string | undefined): ObjectRef {
    if (typeof name !== "string" || name === "")
      misuse(`A ${kind.kind} needs a name, and was given ${JSON.stringify(name)}.`);
    if (namespace === "*") misuse(`${kind.kind} ${name}: "*" is not a namespace.`);
    const { apiVersion } = kind;
    return {
      apiVersion,
      kind: kind.kind,
      name,
      namespace: this.#namespaceFor(kind, namespace, `${kind.kind} ${name}`),
    };
  }

  #countRead(kind: Kind): void {
    this.#assertListed("reads", kind);
    if (++this.#reads <= LIMITS.reads) return;
    throw new RenderError(
      "LimitExceeded",
      `render made more than ${LIMITS.reads} reads. Use ctx.list for many objects.`,
    );
  }

  async get(kind: Kind, name: string, options: ReadOptions = {}, required = false): Promise<KubeObject | undefined> {
    this.#countRead(kind);
    const ref = this.#refTo(kind, name, options.namespace);
    const object = await this.world.get(kind, ref.namespace, name);
    this.rendering.inputs.push({ kind, namespace: ref.namespace, name, objects: object ? [object] : [] });
    this.subject.secrets.addObject(object);
    if (object) return this.view(kind, object, parseReference(kind, object), options.claims ?? [], false);
    if (!required) return undefined;
    throw new RenderError(
      "MissingReference",
      `${describe(ref)} does not exist. Create it, or name another.`,
      "pending",
    );
  }

  async list(kind: Kind, options: ListOptions<Resource> = {}): Promise<KubeObject[]> {
    this.#countRead(kind);
    const namespace = this.#namespaceFor(kind, options.namespace, `The list of ${kind.plural}`);
    const labels = toPlain(options.labels, `The list of ${kind.plural}`) as Record<string, string> | undefined;
    const objects = await this.world.list(kind, { ...options, namespace, labels });
    const position = ({ metadata }: Resource) => `${metadata.namespace ?? ""} ${metadata.name}`;
    objects.sort((a, b) => (position(a) < position(b) ? -1 : 1));
    this.rendering.inputs.push({ kind, namespace, name: undefined, objects });
    for (const object of objects) this.subject.secrets.addObject(object);
    return objects.map((object) => parseReference(kind, object));
  }

  #resolve(handles: readonly unknown[] = []): Declared[] {
    return handles.map((handle) => this.#byHandle.get(handle) ?? misuse("`after` takes what ctx.manage returned."));
  }

  #order(options: { after?: readonly Dependency[]; afterReady?: readonly Dependency[] }) {
    // A generated value must be stored before anything can use it.
    const after = [...(this.#generated ? [this.#generated] : []), ...this.#resolve(options.after)];
    return { after, afterReady: this.#resolve(options.afterReady), wasObserved: false };
  }

  #add<H extends Dependency>(declared: Declared, handle: H, what: string, alsoKnownAs?: string): H {
    for (const key of new Set([declared.key, alsoKnownAs ?? declared.key])) {
      if (this.#keys.has(key))
        throw new RenderError("InvalidChild", `${what} is declared twice. Give each its own name and id.`);
      this.#keys.add(key);
    }
    if (this.rendering.declared.push(declared) > LIMITS.children) {
      throw new RenderError(
        "LimitExceeded",
        `render declared more than ${LIMITS.children} children. Split the parent.`,
      );
    }
    this.#byHandle.set(handle, declared);
    return handle;
  }

  child(kind: Kind, given: unknown, options: ManageOptions<Resource, unknown> = {}): Dependency {
    this.#assertListed("manages", kind);
    const { name, namespace } = (
      isObject(given) && isObject(given.metadata) ? given.metadata : {}
    ) as Partial<ObjectRef>;
    const ref = this.#refTo(kind, name, namespace);
    const what = describe(ref);
    if (options.ownership === "exclusive" && !options.claims?.length) {
      misuse(`${what}: \`exclusive\` ownership needs \`claims\`, the paths to clear, such as ["spec.replicas"].`);
    }
    const body = toBody(kind, given, what);
    const defaults = options.defaults && toBody(kind, options.defaults, what);
    const declared: DeclaredChild = {
      type: "child",
      key: objectKey(ref),
      kind,
      ref,
      body,
      defaults,
      options,
      ...this.#order(options),
    };
    for (const source of [body, defaults]) this.subject.secrets.addObject({ ...ref, data: source?.data });
    if (options.rollOn) this.#rollOn(declared, options.rollOn);
    const { world } = this;
    const state = () => {
      declared.wasObserved = true;
      return world.child(declared);
    };
    const handle = {
      get name() {
        return options.replace === "create-first" ? state().name : ref.name;
      },
      get observed() {
        return clone(state().observed);
      },
      get ready() {
        return state().ready;
      },
      get foreignFields() {
        declared.wasObserved = true;
        return world.foreignFields(declared);
      },
    };
    return this.#add(
      declared,
      handle,
      what,
      options.id === undefined ? undefined : `${typeKey(kind)} id ${options.id}`,
    );
  }

  #rollOn(declared: DeclaredChild, sources: readonly unknown[]): void {
    const objects = sources.map((source) => {
      const child = this.#byHandle.get(source);
      if (child?.type !== "child") return source as KubeObject | undefined;
      child.wasObserved = true;
      declared.after = [...declared.after, child];
      // The rendered content, not the stored one: drift that is about to be undone must not roll the pods.
      const metadata = this.world.child(child).observed?.metadata ?? { name: child.ref.name };
      return { ...child.body, apiVersion: child.kind.apiVersion, kind: child.kind.kind, metadata };
    });
    declared.body = withRollAnnotation(declared.kind.kind, declared.body, objects, this.subject.secrets);
  }

  outside(kind: AnyOutsideKind, properties: unknown, options: OutsideOptions<unknown, unknown> = {}): Dependency {
    this.#assertListed("manages", kind);
    const plain = toPlain(properties, kind.kind);
    const body = (kind.normalize ? toPlain(kind.normalize(plain), kind.kind) : plain) as JsonObject;
    const id = options.id ?? kind.key?.(body) ?? "default";
    if (id.length > 300) misuse(`${kind.kind}: its id is longer than 300 characters. Give it a shorter \`id\`.`);
    for (const duration of [options.overlap, options.retryAfter]) if (duration) parseDuration(duration);
    const key = `outside ${kind.kind} ${id}`;
    const declared: DeclaredOutside = { type: "outside", key, kind, id, body, options, ...this.#order(options) };
    const state = () => {
      declared.wasObserved = true;
      return this.world.outside(declared);
    };
    const handle = {
      get observed() {
        return clone(state().observed);
      },
      get retiring() {
        return clone(state().retiring);
      },
      get serving() {
        return clone(state().serving);
      },
      get ready() {
        return state().ready;
      },
    };
    return this.#add(declared, handle, `${kind.kind} ${id}`);
  }

  patch(
    kind: Kind,
    name: string,
    fields: unknown,
    options: { after?: readonly Dependency[]; namespace?: string } = {},
  ) {
    this.#assertListed("patches", kind);
    const ref = this.#refTo(kind, name, options.namespace);
    const body = toBody(kind, fields, describe(ref));
    this.subject.secrets.addObject({ ...ref, data: body.data });
    const declared: DeclaredPatch = {
      type: "patch",
      key: `patch ${objectKey(ref)}`,
      kind,
      ref,
      body,
      ...this.#order(options),
    };
    const { world } = this;
    const handle = {
      get ready() {
        declared.wasObserved = true;
        return world.patchHolds(declared);
      },
    };
    return this.#add(declared, handle, `The patch to ${describe(ref)}`);
  }

  generate(key: string, options: { make?: () => string; onDelete?: "delete" | "keep" } = {}): string {
    const { controller, fresh, secrets } = this.subject;
    const name = generatedSecretName(controller.name, this.subject.key);
    const data = dataWith(key, this.world.ownSecret(name), fresh, options.make);
    if (!this.#generated) {
      const handle = this.child(Secret, { metadata: { name } }, { id: GENERATED_ID });
      this.#generated = this.#byHandle.get(handle) as DeclaredChild;
    }
    this.#generated.body = { data };
    if (options.onDelete === "keep") this.#generated.options.onDelete = "keep";
    secrets.addObject({ ...Secret, data });
    return Buffer.from(data[key] as string, "base64").toString();
  }

  context(): Context {
    const { rendering, subject } = this;
    const checkReason = (reason: string) => {
      if (!REASON.test(reason)) misuse(`"${reason}" cannot be a reason in status. Use one CamelCase word.`);
    };
    return {
      config: subject.config,
      now: new Date(subject.now),
      get: (kind: Kind, name: string, options?: ReadOptions) => this.get(kind, name, options),
      require: (kind: Kind, name: string, options?: ReadOptions) => this.get(kind, name, options, true),
      list: (kind: Kind, options?: ListOptions<Resource>) => this.list(kind, options),
      manage: (kind: Kind | AnyOutsideKind, body: unknown, options?: object) =>
        isOutsideKind(kind) ? this.outside(kind, body, options) : this.child(kind, body, options),
      patch: (kind: Kind, name: string, fields: unknown, options?: object) => this.patch(kind, name, fields, options),
      generate: (key, options) => this.generate(key, options),
      report(report) {
        checkReason(report.reason);
        rendering.reports.push(report);
      },
      condition(condition) {
        checkReason(condition.reason);
        if (RUNTIME_CONDITIONS.includes(condition.type)) misuse(`The runtime sets ${condition.type}. Use ctx.report.`);
        rendering.conditions = [...rendering.conditions.filter(({ type }) => type !== condition.type), condition];
      },
      conceal: (value) => subject.secrets.add(value),
      ignore: (...fields) => void rendering.ignored.push(...fields),
      renderAgainAt(time) {
        if (Number.isNaN(time.getTime())) misuse("ctx.renderAgainAt was given an invalid date.");
        rendering.renderAgainAt = Math.min(rendering.renderAgainAt ?? Infinity, time.getTime());
      },
    } satisfies Record<keyof Context, unknown> &
      Partial<Omit<Context, "get" | "require" | "list" | "manage" | "patch">> as unknown as Context;
  }
}

/** `unchecked` skips the schema's objections, for changed copies that only ask whether a field has an effect. */
export async function runRender(subject: Subject, world: World, unchecked = false): Promise<Rendering> {
  const { controller, key, namespace } = subject;
  const collector = new Collector(subject, world);
  const members = subject.members.map((member) => {
    subject.secrets.addObject(member);
    const parsed = (unchecked ? parseReference : parseParent)(controller.for, member);
    return collector.view(controller.for, member, parsed, controller.claims, true);
  });
  const input = controller.groupBy ? { key, namespace, members } : (members[0] as KubeObject);
  const status = toPlain(await controller.render(input, collector.context()), "The returned status");
  if (status !== undefined && !isObject(status)) misuse("render must return an object of status fields, or nothing.");
  // A copy, so that a stray promise that uses `ctx` later changes nothing.
  return { ...collector.rendering, declared: [...collector.rendering.declared], status: status ?? {} };
}
