/** `npm run bench`. Exit status: 0 every contender did its job, 1 one failed, 2 wrong use. A missed target is only shown. */
import { existsSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg } from "node:os";
import { resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { count } from "../../dist/cli/flags.js";
import { messageOf } from "../../dist/kube/errors.js";
import { CONCURRENCY, CONTENDERS, type Contender, type Name } from "./contenders.js";
import { type Figures, summarize } from "./figures.js";
import { type Results, resultsTable, targetsOf, targetsTable } from "./report.js";
import { type Plan, takeTurn } from "./turn.js";

interface Flags extends Omit<Plan, "parents"> {
  parents?: number;
  large?: number;
  only: Name[];
  rounds: number;
  largeRounds: number;
  json?: string;
}

const DEFAULT_CONTENDERS: Name[] = ["throughline", "limit", "go-tuned", "go-apply", "client-node"];
/** A large turn takes minutes, so it is kept for the two whose memory is compared. */
const LARGE_CONTENDERS: Name[] = ["throughline", "go-tuned"];
const FEWEST_PARENTS = 10;

function names(text: string): Name[] {
  const given = [...new Set(text.split(","))];
  if (given.every((name) => Object.hasOwn(CONTENDERS, name))) return given as Name[];
  throw new InvalidArgumentError(`Choose from ${Object.keys(CONTENDERS).join(", ")}.`);
}

function size(text: string): number {
  if (count(text) < FEWEST_PARENTS) throw new InvalidArgumentError(`Give at least ${FEWEST_PARENTS}.`);
  return count(text);
}

/** npm runs a script in the package's root, wherever it was called. */
const path = (text: string) => resolve(process.env.INIT_CWD ?? ".", text);

const program = new Command("npm run bench --")
  .option("--parents <n>", "default: 1000, and then a large run of 10000", size)
  .option("--large <n>", `then a run of ${LARGE_CONTENDERS.join(" and ")} at this size`, size)
  .option("--only <a,b>", `of ${Object.keys(CONTENDERS).join(", ")}`, names, DEFAULT_CONTENDERS)
  .option("--rounds <n>", "turns for each contender", count, 3)
  .option("--large-rounds <n>", "turns for each contender in the large run", count, 1)
  .option("--seconds <n>", "the length of the throughput phase, and of the latency phase", count, 8)
  .option("--rate <n>", "edits per second in the latency phase", count, 50)
  .option("--json <file>", "write the figures here", path)
  .option("--profile <dir>", "write CPU profiles of the Node contenders here, which slows them", path)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const flags = program.opts<Flags>();
if (!existsSync("/proc/self/stat"))
  program.error("The benchmark reads CPU time and memory from /proc, so it needs Linux.");

function save(report: object): void {
  if (flags.json) writeFileSync(flags.json, `${JSON.stringify(report, undefined, 2)}\n`);
}

const skipped: Record<string, string> = {};
const failed: Record<string, string> = {};

function isPrepared(name: Name): boolean {
  try {
    const reason = (CONTENDERS[name] as Contender).prepare?.();
    if (!reason) return true;
    skipped[name] = reason;
    console.error(`Skipping ${name}: ${reason}.`);
  } catch (error) {
    fail(name, error);
  }
  return false;
}

function fail(name: Name, error: unknown): void {
  failed[name] = messageOf(error);
  console.error(`${name} FAILED. ${failed[name]}`);
}

/** The order is reversed in every other round, so that a machine that drifts favours nobody. */
async function compete(contenders: Name[], parents: number, rounds: number): Promise<Results> {
  const figures = new Map(contenders.map((name): [Name, Figures[]] => [name, []]));
  for (let round = 1; round <= rounds; round++) {
    for (const name of round % 2 === 1 ? contenders : contenders.toReversed()) {
      if (!failed[name]) {
        console.error(`${parents} parents, round ${round} of ${rounds}: ${name}`);
        await takeTurn(CONTENDERS[name], { ...flags, parents }).then(
          (turn) => figures.get(name)?.push(turn),
          (error: unknown) => fail(name, error),
        );
      }
      if (failed[name]) figures.delete(name);
    }
  }
  const results = Object.fromEntries([...figures].map(([name, turns]) => [name, summarize(turns)]));
  if (figures.size > 0) console.log(`\n${resultsTable(parents, results)}\n`);
  return results;
}

const machine = {
  cpu: cpus()[0]?.model,
  cores: availableParallelism(),
  node: process.version,
  loadBefore: loadavg()[0],
};
const { parents = 1000, large: largeParents = flags.parents ? undefined : 10_000, rounds, seconds, rate } = flags;
const method = { machine, parents, rounds, seconds, rate, concurrency: CONCURRENCY };
try {
  save({ ...method, results: {} });
} catch (error) {
  program.error(`Cannot write the file for --json: ${messageOf(error)}`);
}

const contenders = flags.only.filter(isPrepared);
const results = await compete(contenders, parents, rounds);
const largeContenders = contenders.filter((name) => LARGE_CONTENDERS.includes(name));
const large = largeParents
  ? { parents: largeParents, results: await compete(largeContenders, largeParents, flags.largeRounds) }
  : undefined;
const targets = targetsOf(results, large?.results);
if (targets.length > 0) console.log(targetsTable(targets));
save({ ...method, results, large, targets, skipped, failed });
process.exit(Object.keys(failed).length > 0 ? 1 : 0);
