/** `npm run soak`: plays random histories, several at a time. See docs/fault-testing.md. */
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { count, duration } from "../../src/cli/flags.js";
import { startControlPlane } from "../../src/cluster/control-plane.js";
import { type Explored, explore, play } from "./play.js";
import { PLANE_OPTIONS, Rig } from "./rig.js";
import type { History } from "./steps.js";

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number of up to nine digits.");
  return Number(text);
}

function savedHistory(file: string): History {
  try {
    const history = JSON.parse(readFileSync(file, "utf8"));
    if (!Array.isArray(history?.steps)) throw new Error("it has no steps");
    return history;
  } catch (error) {
    throw new InvalidArgumentError(`Give a history that a failure saved: ${(error as Error).message}`);
  }
}

const flags = new Command("npm run soak --")
  .option("--histories <n>", "how many to play (default: 20, or no limit with --for)", count)
  .option("--for <duration>", "start no history after this long", duration)
  .option("--seed <n>", "the first history's seed; each further one adds 1 (default: random)", wholeNumber)
  .option("--parallel <n>", "how many at a time", count, 4)
  .option("--shrink <duration>", "how long to look for a smaller failing history (default: 5m)", duration)
  .option("--replay <file>", "play a saved history in place of random ones", savedHistory)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts<{ histories?: number; for?: number; seed?: number; parallel: number; shrink?: number; replay?: History }>();

const { replay, seed: firstSeed = Math.floor(Math.random() * 1e8), shrink: shrinkMs = 300_000 } = flags;
const limit = flags.histories ?? (flags.for ? Infinity : replay ? 1 : 20);
const plane = await startControlPlane(PLANE_OPTIONS);
const rig = await Rig.on(plane);
const startedAt = Date.now();
const totals = { started: 0, failed: 0, steps: 0, writes: 0, byStep: {} as Record<string, number> };
let folder: string | undefined;

function report(seed: number, { failure, drawn, smallest, transcript, writes }: Explored, seconds: number): void {
  totals.steps += drawn.steps.length;
  totals.writes += writes;
  for (const step of drawn.steps) totals.byStep[step.do] = (totals.byStep[step.do] ?? 0) + 1;
  console.log(`${failure ? "FAIL" : "ok  "} seed ${seed}: ${drawn.steps.length} steps, ${writes} writes, ${seconds} s`);
  if (!failure) return;
  totals.failed++;
  folder ??= mkdtempSync(join(tmpdir(), "soak-"));
  const file = join(folder, String(seed));
  writeFileSync(`${file}.json`, JSON.stringify(smallest));
  writeFileSync(`${file}.log`, `${failure.stack}\n\n${transcript}`);
  console.log(
    `     ${failure.message.slice(0, 1000)}\n     ${smallest.steps.length} steps in ${file}.json, and what happened in ${file}.log`,
  );
}

async function lane(): Promise<void> {
  while (totals.started < limit && Date.now() - startedAt < (flags.for ?? Infinity)) {
    const [seed, from] = [firstSeed + totals.started++, Date.now()];
    const result = replay
      ? { ...(await play(rig, replay)), drawn: replay, smallest: replay }
      : await explore(rig, seed, { episodes: 12, killsServer: true, shrinkMs });
    report(seed, result, Math.round((Date.now() - from) / 1000));
  }
}

try {
  await Promise.all(Array.from({ length: flags.parallel }, lane));
} finally {
  await plane.stop();
}
const minutes = ((Date.now() - startedAt) / 60_000).toFixed(1);
console.log(`${totals.started} histories from seed ${firstSeed} in ${minutes} min: ${totals.failed} failed.`);
console.log(`${totals.steps} steps, ${totals.writes} writes by the operator. ${JSON.stringify(totals.byStep)}`);
process.exit(totals.failed > 0 ? 1 : 0);
