#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/temp_directory.hpp"

namespace cachelens::test {

/// A real Prometheus on a free loopback port, ready for queries. Its first scrape comes about 5 s later.
class Prometheus {
 public:
  struct Sample {
    std::map<std::string, std::string> labels;
    double value = 0;
  };

  /// `configuration` is the text of prometheus.yml.
  explicit Prometheus(const std::string& configuration);

  /// A configuration that scrapes one agent and evaluates rules every second. It ends inside the job
  /// `cachelens`: add keys of the job indented by four spaces, or further top-level keys.
  [[nodiscard]] static std::string scraping(std::uint16_t agent_port);

  [[nodiscard]] std::uint16_t port() const { return port_; }
  /// An instant query. Throws if Prometheus rejects it.
  [[nodiscard]] std::vector<Sample> query(const std::string& expression) const;
  /// The value of a query that gives exactly one series.
  [[nodiscard]] std::optional<double> value(const std::string& expression) const;

 private:
  TempDirectory directory_;
  std::uint16_t port_;
  Child process_;
};

}  // namespace cachelens::test
