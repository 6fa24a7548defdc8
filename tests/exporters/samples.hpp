#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cachelens/snapshot.hpp"

// Made-up snapshots for the tests and benchmarks of the views.
namespace cachelens::test {

/// `value`, give or take a twentieth of it.
[[nodiscard]] Estimate about(double value, Source source = Source::replay);

/// Every figure, each with a value of its own.
[[nodiscard]] Figures every_figure(Source source);

[[nodiscard]] FunctionSnapshot sample_function(const std::string& name, double cpu_ratio);

/// Measured by replay, with advice on its first function.
[[nodiscard]] TargetSnapshot sample_target(const std::string& label, std::size_t functions = 3);

/// Adds all that a PMU gives.
[[nodiscard]] TargetSnapshot with_counters(TargetSnapshot target);

[[nodiscard]] Snapshot snapshot_of(std::vector<TargetSnapshot> targets);
[[nodiscard]] Snapshot sample_snapshot(std::size_t targets, std::size_t functions = 3);

/// Different names that a careless view would confuse, obey or choke on.
[[nodiscard]] std::vector<std::string> odd_names();

/// Has `name` in every place that the owner of a process controls.
[[nodiscard]] TargetSnapshot target_named_throughout(const std::string& name);

}  // namespace cachelens::test
