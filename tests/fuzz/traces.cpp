#include <tuple>

#include "cachelens/trace_analyzer.hpp"
#include "cachelens/units.hpp"
#include "counters/cpu_id.hpp"
#include "targets.hpp"

namespace cachelens::fuzz {
namespace {

void parse_quantities(std::string_view text) {
  if (const auto time = parse_duration(text)) require(time->count() >= 0, "no duration is negative");
  if (const auto bytes = parse_bytes(text)) std::ignore = format_bytes(static_cast<double>(*bytes));
  if (const auto share = parse_share(text)) require(*share >= 0 && *share <= 1, "a share is from 0 to 1");
  std::ignore = parse_caches(text, {}).and_then(check_caches);
  std::ignore = parse_memory_format(text);
  std::ignore = parse_cpu_id(text);
}

/// The number of accesses, or nothing if the trace is refused.
std::optional<std::size_t> count_accesses(TraceParser parser, std::string_view text, std::size_t piece) {
  TraceBatch batch;
  std::size_t count = 0;
  for (bool more = true; more; text.remove_prefix(std::min(piece, text.size()))) {
    more = !text.empty();
    if (!parser.parse(text.substr(0, piece), batch)) return std::nullopt;
    count += batch.accesses.size();
  }
  return count;
}

void analyze_trace(std::string_view text, const TraceSettings& settings) {
  auto analyzer = TraceAnalyzer::create(settings);
  if (!analyzer) return;
  TraceParser parser = analyzer->parser();
  require(count_accesses(parser, text, text.size()) == count_accesses(parser, text, 1 + text.size() % 7),
          "where a trace is cut into pieces makes no difference");
  TraceBatch batch;
  if (parser.parse(text, batch) && analyzer->add(batch)) std::ignore = analyzer->target();
}

}  // namespace

/// If the first line is a shape, the rest are indices into a tensor of that shape.
void traces(std::string_view input) {
  const std::string_view first_line = input.substr(0, input.find('\n'));
  parse_quantities(first_line);
  TraceSettings settings;
  settings.host.caches.l1d = {1 << 10, 2};
  settings.host.caches.l2 = {4 << 10, 4};
  analyze_trace(input, settings);
  if (const auto shape = parse_shape(first_line)) {
    settings.shape = *shape;
    settings.memory_format = static_cast<MemoryFormat>(input.size() % 4);
    analyze_trace(input.substr(first_line.size()), settings);
  }
}

}  // namespace cachelens::fuzz
