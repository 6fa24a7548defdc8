#include <tuple>

#include "cachelens/threshold_table.hpp"
#include "config/config_file.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "server/passwords.hpp"
#include "targets.hpp"
#include "text/escape.hpp"

namespace cachelens::fuzz {
namespace {

/// Two reports may follow each other, with a form feed between them.
void compare_reports(std::string_view text) {
  const auto before = parse_report(text.substr(0, text.find('\f')));
  if (!before) return;
  const auto after = parse_report(text.substr(text.find('\f') + 1));
  if (const auto comparison = compare(*before, after.value_or(*before)))
    std::ignore = text_report(*comparison);
}

}  // namespace

void documents(std::string_view input) {
  Settings settings;
  std::ignore = parse_config(input, "cachelens.toml", settings);
  if (const auto table = ThresholdTable::parse(input)) {
    require(ThresholdTable::parse(table->to_toml()) == *table, "a table reads back as it was written");
  }
  compare_reports(input);
  std::ignore = parse_users(input);
  std::ignore = parse_login(input);
  std::ignore = parse_listen_address(input);
  const std::string_view name = input.substr(0, 100);
  require(from_printable(printable(name)) == name, "different names are printed differently");
}

}  // namespace cachelens::fuzz
