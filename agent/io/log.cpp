#include "io/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <iomanip>
#include <mutex>
#include <sstream>
#include <utility>

#include "io/rate_limit.hpp"
#include "text/escape.hpp"

namespace cachelens {
namespace {

constexpr EnumMap<LogLevel, spdlog::level::level_enum> library_levels{
    {spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err}};
constexpr EnumMap<LogFormat, const char*> patterns{
    {"cachelens: %l: %v", R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"}};
constexpr std::size_t max_message_bytes = 4096;

class Log {
 public:
  Log() { configure({}); }

  void configure(const LogSettings& settings) {
    const std::scoped_lock lock{mutex_};
    format_ = settings.format;
    logger_.set_level(library_levels[settings.level]);
    logger_.set_pattern(patterns[format_], spdlog::pattern_time_type::utc);
  }

  void write(LogLevel level, std::string_view message) {
    const std::scoped_lock lock{mutex_};
    if (!logger_.should_log(library_levels[level])) return;
    Allowance& allowance = allowances_[level];
    if (level != LogLevel::debug && !allowance.rate.allow(RateLimit::Clock::now())) {
      ++allowance.dropped;
      return;
    }
    std::string text = printable_capped(message, max_message_bytes);
    if (const auto dropped = std::exchange(allowance.dropped, 0)) {
      text += " (" + std::to_string(dropped) + " earlier lines were dropped)";
    }
    // Printable text has no control character, so quoting makes it a JSON string.
    if (format_ == LogFormat::json) text = (std::ostringstream{} << std::quoted(text)).str();
    logger_.log(library_levels[level], spdlog::string_view_t{text});
  }

 private:
  struct Allowance {
    RateLimit rate{30, std::chrono::seconds{10}};
    std::uint64_t dropped = 0;
  };

  std::mutex mutex_;
  spdlog::logger logger_{"cachelens", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  LogFormat format_ = LogFormat::text;
  EnumMap<LogLevel, Allowance> allowances_;
};

Log& the_log() {
  static Log log;
  return log;
}

}  // namespace

void configure_log(const LogSettings& settings) { the_log().configure(settings); }

void log(LogLevel level, std::string_view message) { the_log().write(level, message); }

}  // namespace cachelens
