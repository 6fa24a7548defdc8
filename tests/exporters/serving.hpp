#pragma once

#include <memory>
#include <string>

#include "exporters/checks.hpp"
#include "exporters/raw_client.hpp"
#include "support/child.hpp"

namespace cachelens::test {

inline ServerSettings on_any_port(ServerSettings settings = {}) {
  settings.listen = "127.0.0.1:0";
  return settings;
}

inline Server serving(const ServerSettings& settings, const Snapshot& snapshot = sample_snapshot(1)) {
  auto server = Server::start(settings);
  BOOST_TEST_REQUIRE(server.has_value(), error_of(server));
  server->publish(std::make_shared<Snapshot>(snapshot));
  return std::move(*server);
}

/// The reply's head and body; empty if there was none.
inline std::string curl(const std::string& url, const Command& options = {}) {
  Command command{"curl", "--disable", "--silent", "--include", "--globoff", "--noproxy", "*", url};
  command.insert(command.end(), options.begin(), options.end());
  return run(command).out;
}

}  // namespace cachelens::test
