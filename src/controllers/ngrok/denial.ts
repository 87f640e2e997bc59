/** How translation says that it cannot do what was asked. */
import { parseDuration } from "../../index.js";

/** The access rules cannot be had as written, so the paths that they guard are denied. */
export class Denial extends Error {
  override readonly name = "Denial";

  constructor(
    /** One CamelCase word for status. */
    readonly reason: string,
    message: string,
    /** The module's field behind it, from below `modules`, such as `oauth.google.scopes`. */
    readonly moduleField?: string,
  ) {
    super(message);
  }
}

/** Names a module's field that has no effect, and that guards nothing. */
export type Warn = (moduleField: string, message: string) => void;

export function invalid(moduleField: string, message: string): never {
  throw new Denial("InvalidModule", message, moduleField);
}

export function unsupported(moduleField: string, message: string): never {
  throw new Denial("NoEquivalent", message, moduleField);
}

/** A duration as ngrok takes it. Zero means unset, as it does upstream. */
export function duration(field: string, text: string | undefined, range?: [string, string]): string | undefined {
  if (!text) return undefined;
  let ms: number;
  try {
    ms = parseDuration(text);
  } catch (error) {
    return invalid(field, (error as Error).message);
  }
  if (ms === 0) return undefined;
  if (range && (ms < parseDuration(range[0]) || ms > parseDuration(range[1]))) {
    invalid(field, `ngrok takes ${range[0]} to ${range[1]}, not ${text}.`);
  }
  return text;
}
