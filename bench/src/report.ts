/** The tables that a run prints, in Markdown, and the targets that it is held to. */
import type { Name } from "./contenders.js";
import { LABELS, METRICS, type Metric, type Summary } from "./figures.js";

export type Results = Partial<Record<Name, Summary>>;

export interface Target {
  target: string;
  bound: string;
  value: number;
  met: boolean;
}

/** Those that the run has the figures for. */
export function targetsOf(small: Results, large: Results = {}): Target[] {
  const ratio = (metric: Metric, ours: Summary | undefined, theirs: Summary | undefined) =>
    ours && theirs && ours[metric] / theirs[metric];
  const against = (peer: Name, metric: Metric, results = small) => ratio(metric, results.throughline, results[peer]);
  const rows: [string, number | undefined, "≥" | "≤", number][] = [
    ["edits per second ÷ limit", against("limit", "editsPerSecond"), "≥", 0.85],
    ["edits per second ÷ go-tuned", against("go-tuned", "editsPerSecond"), "≥", 1],
    ["edits per second ÷ go-apply", against("go-apply", "editsPerSecond"), "≥", 2],
    ["edits per second ÷ client-node", against("client-node", "editsPerSecond"), "≥", 3],
    ["requests per edit", small.throughline?.requestsPerEdit, "≤", 2],
    ["writes after a restart", small.throughline?.spread.restartWrites[1], "≤", 0],
    ["p99 latency ÷ go-tuned", against("go-tuned", "p99Ms"), "≤", 1],
    ["idle RSS, MB", small.throughline?.idleRssMb, "≤", 100],
    ["large: peak RSS ÷ go-tuned", against("go-tuned", "rssMb", large), "≤", 1],
    [
      "large: CPU per edit ÷ that of the small run",
      ratio("cpuMsPerEdit", large.throughline, small.throughline),
      "≤",
      1.3,
    ],
    ["large: fresh edit during a restart, ms", large.throughline?.freshEditMs, "≤", 1000],
  ];
  return rows.flatMap(([target, value, sign, bound]) =>
    value === undefined
      ? []
      : { target, bound: `${sign} ${bound}`, value, met: sign === "≥" ? value >= bound : value <= bound },
  );
}

const figure = (value: number) =>
  value.toLocaleString("en-US", { maximumFractionDigits: value >= 100 ? 0 : value >= 10 ? 1 : 2 });

function table([head = [], ...rows]: string[][]): string {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`;
  return [head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

function cell(summary: Summary, metric: Metric): string {
  const [least, most] = summary.spread[metric].map(figure);
  return figure(summary[metric]) + (least === most ? "" : ` (${least}–${most})`);
}

export function resultsTable(parents: number, results: Results): string {
  const summaries = Object.values(results);
  const shown = METRICS.filter((metric) => metric !== "totalRssMb" || results["throughline-x3"]);
  return table([
    [`${figure(parents)} parents`, ...Object.keys(results)],
    ["rounds", ...summaries.map(({ rounds }) => String(rounds.length))],
    ...shown.map((metric) => [LABELS[metric], ...summaries.map((summary) => cell(summary, metric))]),
  ]);
}

export function targetsTable(targets: readonly Target[]): string {
  return table([
    ["target", "bound", "measured", ""],
    ...targets.map(({ target, bound, value, met }) => [target, bound, figure(value), met ? "met" : "missed"]),
  ]);
}
