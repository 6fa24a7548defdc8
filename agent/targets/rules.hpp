#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "process/process_table.hpp"
#include "process/trait_reader.hpp"
#include "targets/selector.hpp"

namespace cachelens {

/// A selector in force.
struct Rule {
  std::uint64_t id = 0;  ///< kept across reloads for as long as the selector is unchanged
  Selector selector;
  std::string label;              ///< `Selector::fixed_label`
  std::uint64_t start_ticks = 0;  ///< of the process that `pid` named, so that a stranger doesn't match
};

/// The selectors in force, in order.
class Rules {
 public:
  /// Fails, and changes nothing, if a new selector names a pid that can't be watched.
  [[nodiscard]] Result<> replace(const std::vector<Selector>& selectors);

  [[nodiscard]] const Rule* first_match(const Process& process) const;
  [[nodiscard]] const Rule* find(std::uint64_t id) const;
  [[nodiscard]] bool reserves(const std::string& label) const;
  [[nodiscard]] bool accept_cgroup(const std::string& path) const;

  [[nodiscard]] bool empty() const { return rules_.empty(); }
  /// True when no process can come to match, except by being forked.
  [[nodiscard]] bool name_only_pids() const;
  [[nodiscard]] bool use_cgroups() const;
  [[nodiscard]] TraitReader::Wanted wanted_traits() const;

 private:
  std::vector<Rule> rules_;
  std::uint64_t last_id_ = 0;
};

}  // namespace cachelens
