#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cachelens/snapshot.hpp"

namespace cachelens {

/// A function of a target, or all the code of one module that has no symbol.
struct Function {
  std::string name;
  std::string module;
  std::uint64_t module_id = 0;  ///< tells the collector which file has its source lines
};

/// Where an instruction is, in terms that outlive the process.
struct CodeLocation {
  std::shared_ptr<const Function> function;  ///< never null
  std::uint64_t offset = 0;                  ///< in the module's file
};

using LineLookup = std::function<std::optional<SourceLine>(const CodeLocation&)>;

}  // namespace cachelens
