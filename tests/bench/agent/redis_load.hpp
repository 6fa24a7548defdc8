#pragma once

#include <string>

// Two clients for a redis server on a Unix socket. Each stores its keys first, and then prints "ready".

/// Keeps the server busy with pipelined GETs, for ever.
[[noreturn]] void saturate_redis(const std::string& socket_path);

/// For each number of seconds on standard input, sends GETs on a fixed schedule whatever the replies, and
/// prints the median, 99th and 99.9th percentile of the microseconds from when each was due to its reply.
void time_redis(const std::string& socket_path, double per_second);
