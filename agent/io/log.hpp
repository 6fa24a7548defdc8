#pragma once

#include <cstdint>
#include <string_view>

#include "cachelens/enums.hpp"

// The log, on standard error. Any thread may write to it, and a message may hold any bytes.
namespace cachelens {

enum class LogLevel : std::uint8_t { debug, info, warning, error };
template <>
inline constexpr auto enum_names<LogLevel> = std::array{"debug", "info", "warning", "error"};

enum class LogFormat : std::uint8_t { text, json };
template <>
inline constexpr auto enum_names<LogFormat> = std::array{"text", "json"};

struct LogSettings {
  LogLevel level = LogLevel::info;
  LogFormat format = LogFormat::text;
};

void configure_log(const LogSettings& settings);

/// Past a burst of 30 lines, each level gets one line in 10 seconds; the next says how many were dropped.
void log(LogLevel level, std::string_view message);

}  // namespace cachelens
