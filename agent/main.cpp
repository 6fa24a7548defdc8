// The command line. Each command has an `add_` function here, and its work in commands/.
#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cachelens/enums.hpp"
#include "commands/events.hpp"
#include "io/log.hpp"
#include "usage_error.hpp"

namespace cachelens {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "cachelens " CACHELENS_VERSION);
    app_.require_subcommand(1);
  }

  template <typename Options>
  struct Command {
    CLI::App& flags;
    Options& options;
  };

  /// Adds a command, and gives what its flags are added to and what they fill in.
  template <typename Options>
  Command<Options> add(const std::string& name, const std::string& summary,
                       Result<int> (*action)(const Options&)) {
    const auto options = std::make_shared<Options>();
    actions_[name] = [=] { return action(*options); };
    return {*app_.add_subcommand(name, summary), *options};
  }

  Result<int> run(std::vector<std::string> words) {
    const std::string first = words.empty() ? "" : words.front();
    if (words.empty() || (first.starts_with('-') && app_.get_option_no_throw(first) == nullptr)) {
      words.insert(words.begin(), "serve");
    } else if (!first.starts_with('-') && !actions_.contains(first)) {
      return fail_usage("there is no command `" + first + "`; see `cachelens --help`");
    }
    const std::string command = words.front();
    try {
      app_.parse(std::vector<std::string>{words.rbegin(), words.rend()});
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      return fail_usage(std::string{error.what()} + "; see `cachelens " + command + " --help`");
    }
    return actions_.at(command)();
  }

 private:
  CLI::App app_{"Measures how well running programs use CPU caches and SIMD units.", "cachelens"};
  std::map<std::string, std::function<Result<int>()>> actions_;
};

/// Adds a flag that takes the name of one of `allowed`, in any letter case.
template <NamedEnum Enum>
CLI::Option* add_choice(CLI::App& flags, const std::string& name, Enum& choice, const std::string& help,
                        const std::vector<Enum>& allowed = {enum_values<Enum>.begin(),
                                                            enum_values<Enum>.end()}) {
  std::vector<std::string> names;
  names.reserve(allowed.size());
  for (const Enum value : allowed) names.emplace_back(name_of(value));
  const auto store = [&choice](const std::string& text) { choice = enum_named<Enum>(text).value_or(choice); };
  return flags.add_option_function<std::string>(name, store, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case))
      ->default_str(std::string{name_of(choice)});
}

void add_events(CommandLine& line) {
  auto [flags, options] = line.add("events", "Show the hardware events planned for a CPU", run_events);
  flags.add_option("--cpu", options.cpu, "A design such as zen4, or an id such as GenuineIntel-6-CF");
  add_choice(flags, "--format", options.format, "Output format", {ReportFormat::text, ReportFormat::json});
}

Result<int> run(const std::vector<std::string>& words) {
  CommandLine line;
  add_events(line);
  return line.run(words);
}

}  // namespace
}  // namespace cachelens

int main(int argc, char** argv) {
  using namespace cachelens;
  try {
    const Result<int> status = run({argv + 1, argv + argc});
    if (status) return *status;
    log(LogLevel::error, status.error().message);
    return exit_status(status.error());
  } catch (const std::exception& error) {
    log(LogLevel::error, error.what());
    return 1;
  }
}
