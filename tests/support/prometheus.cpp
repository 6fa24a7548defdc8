#include "support/prometheus.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/http.hpp"
#include "support/wait.hpp"

namespace cachelens::test {

Prometheus::Prometheus(const std::string& configuration)
    : port_{free_port()},
      process_{Command{"prometheus", "--config.file=" + directory_.write("prometheus.yml", configuration),
                       "--storage.tsdb.path=" + directory_ / "data",
                       fmt::format("--web.listen-address=127.0.0.1:{}", port_)}} {
  const auto ready = [&] { return http_get(port_, "/-/ready").status == 200; };
  if (!wait_until([&] { return !process_.running() || ready(); }) || !process_.running()) {
    throw std::runtime_error{"Prometheus did not start: " + process_.err()};
  }
}

std::string Prometheus::scraping(std::uint16_t agent_port) {
  return fmt::format(
      "global:\n"
      "  scrape_interval: 1s\n"
      "  evaluation_interval: 1s\n"
      "scrape_configs:\n"
      "  - job_name: cachelens\n"
      "    static_configs:\n"
      "      - targets: ['127.0.0.1:{}']\n",
      agent_port);
}

std::vector<Prometheus::Sample> Prometheus::query(const std::string& expression) const {
  std::string path = "/api/v1/query?query=";
  for (const char letter : expression) path += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  const HttpReply reply = http_get(port_, path);
  if (reply.status != 200) throw std::runtime_error{expression + " was rejected: " + reply.body};
  const auto data = nlohmann::json::parse(reply.body).at("data");
  const auto number = [](const nlohmann::json& pair) { return std::stod(pair.at(1).get<std::string>()); };
  if (data.at("resultType") == "scalar") return {{.value = number(data.at("result"))}};
  std::vector<Sample> samples;
  for (const auto& series : data.at("result")) {
    samples.push_back(
        {series.at("metric").get<std::map<std::string, std::string>>(), number(series.at("value"))});
  }
  return samples;
}

std::optional<double> Prometheus::value(const std::string& expression) const {
  const auto samples = query(expression);
  return samples.size() == 1 ? std::optional{samples.front().value} : std::nullopt;
}

}  // namespace cachelens::test
