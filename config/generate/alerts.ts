// The alerts, for Prometheus and Grafana alike. Each reads only the agent's own series, and every comparison
// matches on the `source` label, so figures from counters and from replay never meet.

export interface Alert {
  name: string;
  expr: string;
  for: string;
  severity: "warning" | "info";
  summary: string;
  /** Whether it is about one target, and so links to that target's dashboard. */
  aboutTarget: boolean;
}

// `.Labels` means the same in both template languages, and has no `$` for Grafana's provisioning to expand.
const host = "{{ .Labels.instance }}";
const target = `{{ .Labels.target }} on ${host}`;

const lately = (metric: string): string => `avg_over_time(${metric}[10m])`;

/** A day that ended an hour ago, so that a change is not compared with itself. */
const past = (metric: string): string => `${metric}[1d:5m] offset 1h`;
const pastHigh = (metric: string): string => `quantile_over_time(0.9, ${past(metric)})`;
const pastLow = (metric: string): string => `quantile_over_time(0.1, ${past(metric)})`;

const busy = `rate(cachelens_cpu_seconds_total{mode="user"}[10m]) > 0.05`;

const thinlySampled = (source: string, coverage: string): string =>
  `label_replace(${lately(coverage)} < 0.5, "source", "${source}", "", "")`;

/** Holds when all the conditions do, for a busy, well sampled target with half an hour of history. */
const changed = (metric: string, ...conditions: string[]): string =>
  [
    conditions.join("\nand "),
    `and count_over_time(${past(metric)}) >= 6`,
    `and ignoring (level, source, mode) ${busy}`,
    `unless ignoring (level) ${thinlySampled("replay", "cachelens_replay_coverage_ratio")}`,
    `unless ignoring (level) ${thinlySampled("counter", "cachelens_hardware_coverage_ratio")}`,
  ].join("\n");

const misses = "cachelens_cache_misses_per_instruction";
const vectorization = "cachelens_vectorization_ratio";
const workingSet = "cachelens_cache_working_set_bytes";
const l2 = `ignoring (target, source, level) group_left () cachelens_cache_capacity_bytes{level="l2"}`;

export const alerts: Alert[] = [
  {
    name: "CachelensCacheMissesRose",
    expr: changed(
      misses,
      `${lately(misses)} > 2 * ${pastHigh(misses)}`,
      `${lately(misses)} > 0.002 + ${pastHigh(misses)}`,
    ),
    for: "15m",
    severity: "warning",
    summary: `${target} has over twice its usual {{ .Labels.level }} misses per instruction ({{ .Labels.source }}).`,
    aboutTarget: true,
  },
  {
    name: "CachelensVectorizationDropped",
    expr: changed(vectorization, `${lately(vectorization)} < ${pastLow(vectorization)} - 0.2`),
    for: "15m",
    severity: "warning",
    summary: `${target} does much less of its floating-point arithmetic in vectors ({{ .Labels.source }}).`,
    aboutTarget: true,
  },
  {
    name: "CachelensWorkingSetOutgrewL2",
    expr: changed(workingSet, `${lately(workingSet)} / ${l2} > 1.25`, `${pastHigh(workingSet)} <= ${l2}`),
    for: "15m",
    severity: "warning",
    summary: `The working set of ${target} no longer fits in L2.`,
    aboutTarget: true,
  },
  {
    name: "CachelensAgentDown",
    expr: `up{job="cachelens"} == 0`,
    for: "5m",
    severity: "warning",
    summary: `The agent on ${host} does not answer scrapes.`,
    aboutTarget: false,
  },
  {
    name: "CachelensAgentStale",
    expr: `changes(cachelens_last_snapshot_timestamp_seconds[10m]) == 0\nand up == 1`,
    for: "5m",
    severity: "warning",
    summary: `The agent on ${host} answers scrapes with figures that it no longer updates.`,
    aboutTarget: false,
  },
  {
    name: "CachelensAgentBlind",
    expr: `max without (collector) (cachelens_collector_up{collector=~"hardware|replay"}) == 0`,
    for: "15m",
    severity: "warning",
    summary: `The agent on ${host} has neither hardware counters nor replay.`,
    aboutTarget: false,
  },
  {
    name: "CachelensTargetUnmeasured",
    expr: `cachelens_target_state{state=~"denied|unsupported|warming"}\nand ignoring (state, mode) ${busy}`,
    for: "1h",
    severity: "info",
    summary: `${target} is busy but has no figures: its state is {{ .Labels.state }}.`,
    aboutTarget: true,
  },
];

export function annotationsOf(alert: Alert): Record<string, string> {
  const variables =
    "var-instance={{ .Labels.instance | urlquery }}&var-target={{ .Labels.target | urlquery }}";
  return {
    summary: alert.summary,
    runbook_url: `file:///usr/share/doc/cachelens/runbook.md#${alert.name.toLowerCase()}`,
    dashboard: alert.aboutTarget ? `/d/cachelens-target?${variables}` : "/d/cachelens-fleet",
  };
}
