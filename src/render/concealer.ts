import { isObject, put } from "../schema/json.js";
import type { Resource } from "../schema/object.js";
import { unicodeEscape } from "../schema/text.js";
import { LIMITS } from "./limits.js";

export const MASK = "***";

const QUOTED = /(["'])(?:\.\.\.)?([^"'\n]+?)(?:\.\.\.)?\1/g;
/** V8 quotes a few characters around the fault, whatever they are. */
const JSON_EXCERPT = /Unexpected token .{1,80}? is not valid JSON/gs;
/** Shorter values, such as `true` or `admin`, occur in any text. They are masked only where they stand alone. */
const DISTINCTIVE = 8;

export function isSecret({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): boolean {
  return kind === "Secret" && apiVersion === "v1";
}

/** Knows secret values, and keeps them out of anything that is shown. */
export class Concealer {
  readonly #values = new Set<string>();

  readonly #recent = new Map<string, Concealer>();

  constructor(readonly parent?: Concealer) {}

  /** Also knows the value as it looks once it is encoded or escaped, and its lines. */
  add(value: string): void {
    if (value === "" || this.#values.has(value)) return;
    const escaped = JSON.stringify(value).slice(1, -1);
    const forms = [value, value.trim(), escaped, JSON.stringify(escaped).slice(1, -1)];
    forms.push(Buffer.from(value).toString("base64"), encodeURIComponent(Buffer.from(value).toString()));
    if (value.length >= DISTINCTIVE) forms.push(value.toUpperCase(), value.toLowerCase());
    if (value.includes("\n")) forms.push(...value.split(/\r?\n/).filter((line) => line.length >= DISTINCTIVE));
    for (const form of forms) if (form !== "") this.#values.add(form);
  }

  /** For a process that keeps meeting new tokens: only those that were added most lately are known. */
  addRecent(value: string): void {
    const forms = this.#recent.get(value) ?? new Concealer();
    forms.add(value);
    this.#recent.delete(value);
    this.#recent.set(value, forms);
    const [oldest] = this.#recent.keys();
    if (this.#recent.size > LIMITS.concealedTokens) this.#recent.delete(oldest as string);
  }

  /** Takes the values of a Secret. Any other object is passed over. */
  addObject(object: (Pick<Resource, "apiVersion" | "kind"> & { data?: unknown }) | undefined): void {
    if (!object || !isSecret(object) || !isObject(object.data)) return;
    for (const encoded of Object.values(object.data)) {
      if (typeof encoded !== "string" || encoded === "") continue;
      this.add(Buffer.from(encoded, "base64").toString());
      this.#values.add(encoded);
    }
  }

  #all(): string[] {
    const values = [...this.#values, ...(this.parent ? this.parent.#all() : [])];
    for (const forms of this.#recent.values()) values.push(...forms.#values);
    return values.sort((a, b) => b.length - a.length);
  }

  /** For messages. Parsers quote a piece of what they choke on, so a quoted piece of a secret is masked too. */
  text(text: string): string {
    const values = this.#all();
    if (values.length === 0) return text;
    let masked = text.replace(JSON_EXCERPT, `${MASK} is not valid JSON`);
    for (const value of values) {
      if (value.length >= DISTINCTIVE) masked = masked.replaceAll(value, MASK);
      else if (value.length >= 4) {
        const literal = value.replace(/[^\w]/g, unicodeEscape);
        masked = masked.replace(new RegExp(`(?<![A-Za-z0-9])${literal}(?![A-Za-z0-9])`, "g"), MASK);
      }
    }
    return masked.replace(QUOTED, (whole, quote: string, piece: string) => {
      const isPiece = values.some((value) => value === piece || (piece.length >= DISTINCTIVE && value.includes(piece)));
      return isPiece ? `${quote}${MASK}${quote}` : whole;
    });
  }

  /** For data: masks each string that is a secret, and a distinctive one inside any string or key. */
  value<T>(value: T): T {
    const values = this.#all();
    if (values.length === 0) return value;
    const distinctive = values.filter((secret) => secret.length >= DISTINCTIVE);
    const maskWithin = (text: string) => distinctive.reduce((result, secret) => result.replaceAll(secret, MASK), text);
    const mask = (text: string) => (values.includes(text) ? MASK : maskWithin(text));
    const walk = (item: unknown): unknown => {
      if (typeof item === "string") return mask(item);
      if (Array.isArray(item)) return item.map(walk);
      if (!isObject(item)) return item;
      const copy = {};
      for (const key of Object.keys(item)) put<unknown>(copy, maskWithin(key), walk(item[key]));
      return copy;
    };
    return walk(value) as T;
  }

  /** Whether a secret of any length occurs in the text. */
  occursIn(text: string): boolean {
    return this.#all().some((value) => text.includes(value));
  }
}
