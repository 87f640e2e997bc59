/** ngrok's dialect of CEL, and its `${…}` in config strings. */
import { Environment } from "@marcbachmann/cel-js";

const cel = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false });
for (const name of ["req", "res", "conn", "actions", "vars", "endpoint"]) cel.registerVariable(name, "dyn");
cel.registerFunction("string.lowerOnlyAscii(): string", (text: string) =>
  text.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
);

const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/.source;
const LOWER_ASCII = new RegExp(`(${STRING})|\\blowerAscii\\b`, "g");
/** A brace inside a string does not end the expression. */
const INTERPOLATION = new RegExp(`\\$\\{((?:${STRING}|[^}"'])*)\\}`, "g");

/** The library's own `lowerAscii` lowers every letter, and cannot be replaced. */
const adapted = (expression: string) => expression.replace(LOWER_ASCII, (_all, text) => text ?? "lowerOnlyAscii");

export type Variables = Record<string, unknown>;

/** Throws if the expression does not parse, or names a variable that does not exist. */
export function check(expression: string): void {
  const { error } = cel.check(adapted(expression));
  if (error) throw error;
}

export function evaluate(expression: string, variables: Variables): unknown {
  return cel.evaluate(adapted(expression), variables);
}

/** Puts what `run` gives for each `${…}` in its place, in every string of a config. */
export function interpolate<T>(config: T, run: (expression: string) => unknown): T {
  return JSON.parse(JSON.stringify(config), (_key, value: unknown) =>
    typeof value === "string" ? value.replace(INTERPOLATION, (_all, code: string) => String(run(code))) : value,
  );
}
