/** What is measured, and how rounds are summed up. */

export const LABELS = {
  editsPerSecond: "edits landed per second",
  requestsPerEdit: "requests per edit",
  cpuMsPerEdit: "operator CPU per edit, ms",
  serverCpuMsPerEdit: "server CPU per edit, ms",
  p50Ms: "edit to child, p50, ms",
  p99Ms: "edit to child, p99, ms",
  createsPerSecond: "parents created per second",
  requestsPerCreate: "requests per new parent",
  fanOutMs: "ConfigMap to its readers, ms",
  fanOutRequests: "requests for that",
  restartWrites: "restart: writes",
  restartFullMs: "restart: caches full, ms",
  restartSettleMs: "restart: at rest, ms",
  freshEditMs: "restart: fresh edit, ms",
  missedEditMs: "restart: missed edit, ms",
  idleRssMb: "idle RSS, MB",
  rssMb: "peak RSS, MB",
  totalRssMb: "peak RSS of all replicas, MB",
} as const;

export type Metric = keyof typeof LABELS;
export type Figures = Record<Metric, number>;
export const METRICS = Object.keys(LABELS) as Metric[];

/** The medians, with the least and the most of each, and the rounds behind them. */
export interface Summary extends Figures {
  spread: Record<Metric, [number, number]>;
  rounds: Figures[];
}

/** Interpolates between neighbours, so that the median of two is their mean. */
export function percentile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const rank = (sorted.length - 1) * share;
  const [below = Number.NaN, above = Number.NaN] = [sorted[Math.floor(rank)], sorted[Math.ceil(rank)]];
  return below + (above - below) * (rank % 1);
}

export function summarize(rounds: readonly Figures[]): Summary {
  const each = <T>(value: (metric: Metric) => T) =>
    Object.fromEntries(METRICS.map((metric) => [metric, value(metric)])) as Record<Metric, T>;
  const round = (value: number) => Math.round(value * 100) / 100;
  const at = (metric: Metric, share: number) =>
    round(
      percentile(
        rounds.map((figures) => figures[metric]),
        share,
      ),
    );
  return {
    ...each((metric) => at(metric, 0.5)),
    spread: each((metric) => [at(metric, 0), at(metric, 1)]),
    rounds: rounds.map((figures) => each((metric) => round(figures[metric]))),
  };
}
