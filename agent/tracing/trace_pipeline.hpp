#pragma once

#include <functional>
#include <string_view>

#include "cachelens/performance_manager.hpp"
#include "cachelens/trace_analyzer.hpp"

namespace cachelens {

/// The row of the threshold table for `analyze_trace`. Its key is the trace's length in bytes.
inline constexpr std::string_view trace_operation = "trace";
/// Small enough that a piece and its accesses stay in L2.
inline constexpr std::size_t trace_piece_bytes = 128 << 10;

/// Gives the next piece of a trace's text, which lasts until the next call; an empty one at its end.
using TraceSource = std::function<Result<std::string_view>()>;

/// Feeds all of `source` to `analyzer`. In parallel, a second thread simulates while this one reads and
/// parses.
[[nodiscard]] Result<> analyze_trace(const TraceSource& source, TraceAnalyzer& analyzer, ExecPolicy policy);

}  // namespace cachelens
