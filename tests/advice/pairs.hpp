#pragma once

#include <array>

namespace cachelens::test {

/// Two functions of pairs.cpp.
struct AdvicePair {
  const char* rule;
  const char* faulty;
  const char* fixed;
};

inline constexpr const char* pairs_program = CACHELENS_BUILD_DIR "/workloads/advice_pairs";

inline constexpr std::array<AdvicePair, 9> advice_pairs{{
    {"cache_set_conflicts", "rows_4096_apart", "rows_padded"},
    {"large_stride", "by_columns", "by_rows"},
    {"random_access", "shuffled_lookups", "sorted_lookups"},
    {"random_access", "scattered_list", "array_of_nodes"},
    {"poor_line_utilization", "whole_records", "packed_fields"},
    {"working_set_exceeds_l1", "passes_over_l2", "blocks_in_l1"},
    {"working_set_exceeds_l2", "passes_over_memory", "blocks_in_l2"},
    {"scalar_floating_point", "one_float", "eight_floats"},
    {"narrow_vectors", "four_floats", "eight_floats"},
}};

}  // namespace cachelens::test
