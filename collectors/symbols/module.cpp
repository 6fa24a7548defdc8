#include "symbols/module.hpp"

#include <algorithm>

#include "symbols/demangle.hpp"

namespace cachelens {

Module::Module(std::string name, std::uint64_t id)
    : unnamed_{std::make_shared<Function>(Function{'[' + name + ']', std::move(name), id})} {}

bool Module::is_held() const {
  return unnamed_.use_count() > 1 ||
         std::ranges::any_of(functions_, [](const auto& entry) { return entry.second.use_count() > 1; });
}

const std::shared_ptr<const Function>& Module::function_named(std::string_view name) {
  if (name.empty()) return unnamed_;
  name = name.substr(0, max_function_name_bytes);
  if (const auto known = functions_.find(name); known != functions_.end()) return known->second;
  auto function =
      std::make_shared<Function>(Function{std::string{name}, unnamed_->module, unnamed_->module_id});
  constexpr std::size_t allocation_overhead = 128;
  function_bytes_ += sizeof(Function) + name.size() + function->module.size() + allocation_overhead;
  const std::string_view key = function->name;
  return functions_.emplace(key, std::move(function)).first->second;
}

void Module::forget_functions() {
  std::erase_if(functions_, [](const auto& entry) { return entry.second.use_count() == 1; });
  function_bytes_ = 0;
}

}  // namespace cachelens
