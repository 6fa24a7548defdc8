#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/child.hpp"

namespace cachelens::test {

/// The text of one scrape.
struct ScrapeText {
  std::string text;

  /// The value of the first series of `cachelens_NAME` whose line holds each of `labels`, written as
  /// `key="value"`.
  [[nodiscard]] std::optional<double> value(const std::string& name,
                                            const std::vector<std::string>& labels = {}) const;
};

/// `target="NAME"`.
[[nodiscard]] inline std::string target_label(const std::string& name) { return "target=\"" + name + '"'; }

/// `cachelens serve` on a free loopback port. Throws if it doesn't come up.
class ServedAgent {
 public:
  /// `launcher` comes before the program, as in {"prlimit", "--nofile=512"}, and must exec it.
  explicit ServedAgent(const Command& arguments, Command launcher = {},
                       const std::string& program = cachelens_program);

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] Child& process() { return process_; }
  [[nodiscard]] ScrapeText scrape() const;
  /// A scrape of a tick that began after this call.
  [[nodiscard]] ScrapeText fresh_scrape() const;

 private:
  Child process_;
  std::uint16_t port_ = 0;
};

}  // namespace cachelens::test
