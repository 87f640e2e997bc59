/** Turns whatever a command threw into a message and an exit status. */
import { CommanderError } from "commander";

/** The command line, or something that it names, is wrong. Exit status 2. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}

/** By name, because importing these classes would slow down `--help`. */
const WRONG_USE = ["UsageError", "InputError", "SetupError", "SchemaError", "ConfigError", "InvalidNameError"];
/** The language throws these; our own code throws none of them for a fault that it expects. */
const BUGS = [TypeError, ReferenceError, SyntaxError, RangeError];

export function describeError(error: unknown): { text: string; status: 1 | 2 } {
  if (!(error instanceof Error)) return { text: String(error), status: 1 };
  if (WRONG_USE.includes(error.name)) return { text: error.message, status: 2 };
  const withStack = BUGS.some((type) => error instanceof type) || process.env.THROUGHLINE_DEBUG;
  return { text: (withStack && error.stack) || error.message, status: 1 };
}

/** Prints the error, and returns the exit status. */
export function reportError(error: unknown): number {
  // Commander has printed its own message, or the help that was asked for.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const { text, status } = describeError(error);
  console.error(`error: ${text}`);
  return status;
}
