#include "support/served_agent.hpp"

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "support/http.hpp"
#include "support/wait.hpp"

namespace cachelens::test {
namespace {

Command serve_command(Command command, const std::string& program, const Command& arguments) {
  command.insert(command.end(), {program, "serve", "--listen", "127.0.0.1:0"});
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace

std::optional<double> ScrapeText::value(const std::string& name,
                                        const std::vector<std::string>& labels) const {
  const std::string family = "cachelens_" + name;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(family + '{') && !line.starts_with(family + ' ')) continue;
    const auto is_there = [&](const std::string& label) { return line.find(label) != line.npos; };
    if (std::all_of(labels.begin(), labels.end(), is_there)) return std::stod(line.substr(line.rfind(' ')));
  }
  return std::nullopt;
}

ServedAgent::ServedAgent(const Command& arguments, Command launcher, const std::string& program)
    : process_{serve_command(std::move(launcher), program, arguments)} {
  const std::string address = "://127.0.0.1:";
  const auto announced = [&] { return process_.err().find(address) != std::string::npos; };
  if (!wait_until([&] { return announced() || !process_.running(); }) || !announced()) {
    throw std::runtime_error{"the agent did not start: " + process_.err()};
  }
  const std::string log = process_.err();
  port_ = static_cast<std::uint16_t>(std::stoi(log.substr(log.find(address) + address.size())));
}

ScrapeText ServedAgent::scrape() const { return {http_get(port_, "/metrics").body}; }

ScrapeText ServedAgent::fresh_scrape() const {
  const std::string taken = "last_snapshot_timestamp_seconds";
  ScrapeText latest = scrape();
  for (int ticks = 0; ticks < 2; ++ticks) {
    const auto before = latest.value(taken);
    if (!wait_until([&] { return (latest = scrape()).value(taken) != before; })) {
      throw std::runtime_error{"the agent has stopped ticking: " + process_.err()};
    }
  }
  return latest;
}

}  // namespace cachelens::test
