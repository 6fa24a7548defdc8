import { choice, graph, list, needsCounters, number, type Page, stack, words } from "./panels";

const host = `instance="$instance"`;
const of = (metric: string, filter = ""): string => `cachelens_${metric}{${host}, target="$target"${filter}}`;
const rate = (counter: string): string => `rate(${of(counter)}[$__rate_interval])`;
const byLevel = "{{level}} ({{source}})";

export const target: Page = {
  uid: "cachelens-target",
  title: "cachelens: target",
  description: "How one program on one host uses caches and vectors, and in which functions.",
  variables: [
    choice("instance", "Host", "cachelens_target_info"),
    choice("target", "Target", `cachelens_target_info{${host}}`),
  ],
  sections: {
    Overview: [
      [
        words({
          title: "State",
          description: "Ratios exist only in the state ok. The agent's status page explains the others.",
          unit: "short",
          queries: { "{{state}}": of("target_state") },
        }),
        number({
          title: "Cores",
          description: "CPU in use, by the kernel's own account.",
          unit: "short",
          queries: { cores: `sum(${rate("cpu_seconds_total")})` },
        }),
        number({
          title: "Replay coverage",
          description: "Share of the user CPU time that replay's figures describe.",
          unit: "percentunit",
          queries: { coverage: of("replay_coverage_ratio") },
        }),
        words({
          title: "Advice",
          description: "Rules that hold now. `cachelens report` on the host gives the evidence and the fix.",
          unit: "short",
          whenEmpty: "None",
          queries: { "{{rule}}": of("advice") },
        }),
      ],
    ],
    Functions: [
      [
        stack({
          title: "CPU by function",
          description: "The top five, as shares of user CPU time. Code without symbols is named [module].",
          unit: "percentunit",
          queries: { "{{function}}": of("function_cpu_ratio") },
        }).height(9),
        stack({
          title: "L1D misses by function",
          description: "Look for a function whose share grew when the misses did.",
          unit: "percentunit",
          queries: { "{{function}}": of("function_cache_miss_share_ratio") },
        }).height(9),
        list({
          title: "Functions now",
          description: "The top five with their modules, by share of simulated L1D misses.",
          unit: "percentunit",
          queries: { misses: `sum by (function, module) (${of("function_cache_miss_share_ratio")})` },
        }),
      ],
    ],
    Caches: [
      [
        graph({
          title: "Misses per 1,000 instructions",
          description:
            "What the alert watches. counter is the real cache; replay is the program alone in a plain LRU cache.",
          unit: "short",
          queries: { [byLevel]: `1000 * ${of("cache_misses_per_instruction")}` },
        }),
        graph({
          title: "Miss ratio",
          description: "Misses at a level over the accesses that reach it.",
          unit: "percentunit",
          queries: { [byLevel]: of("cache_miss_ratio") },
        }),
        graph({
          title: "Working set against capacity",
          description:
            "The smallest cache that would hit 99% of accesses. The dashed lines are this CPU's caches.",
          unit: "bytes",
          queries: {
            "working set ({{source}})": of("cache_working_set_bytes"),
            "{{level}}": `cachelens_cache_capacity_bytes{${host}}`,
          },
        })
          .min(1024)
          .overrideByFieldType("number", [{ id: "custom.scaleDistribution", value: { type: "log", log: 2 } }])
          .overrideByQuery("B", [{ id: "custom.lineStyle", value: { fill: "dash", dash: [10, 10] } }]),
      ],
      [
        stack({
          title: "Access patterns",
          description:
            "Shares of data accesses. Hardware prefetches sequential ones, but not random ones or chases.",
          unit: "percentunit",
          queries: { "{{pattern}}": of("access_pattern_ratio", `, source="replay"`) },
        }),
        graph({
          title: "Use of cache lines",
          description:
            "Low line use points to the data layout; set conflicts to a stride that is a power of two.",
          unit: "percentunit",
          queries: {
            "bytes used per line": of("cache_line_utilization_ratio"),
            "coalesced loads": of("coalesced_ratio"),
            "set conflicts": of("cache_set_conflict_ratio"),
          },
        }),
      ],
    ],
    Vectors: [
      [
        graph({
          title: "Vectorization",
          description:
            "Packed share of floating-point instructions, packed share of all instructions, " +
            "and lanes used out of this CPU's widest vectors.",
          unit: "percentunit",
          queries: {
            "floating point ({{source}})": of("vectorization_ratio"),
            "all instructions ({{source}})": of("simd_instruction_ratio"),
            "lanes ({{source}})": of("vector_efficiency_ratio"),
          },
        }),
        graph({
          title: "Floating-point widths",
          description: "Shares of floating-point instructions by width in bits.",
          unit: "percentunit",
          queries: { "{{width}} ({{source}})": of("fp_width_ratio") },
        }),
      ],
    ],
    Pipeline: [
      [
        graph({
          title: "Instructions per cycle",
          description: "A fall that comes with more misses means that the misses cost time.",
          unit: "short",
          whenEmpty: needsCounters,
          queries: { IPC: `${rate("instructions_total")} / (${rate("cycles_total")} > 0)` },
        }),
        stack({
          title: "Top-down",
          description: "Shares of pipeline slots. Waiting for memory counts as backend.",
          unit: "percentunit",
          whenEmpty: needsCounters,
          queries: { "{{category}}": of("topdown_ratio") },
        }),
      ],
    ],
  },
};
