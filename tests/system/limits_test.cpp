// The refusals of docs/limits.md.
#include "system/system.hpp"

using namespace cachelens::test;

namespace {

std::string repeated(const std::string& text, std::size_t times) {
  std::string whole;
  while (times-- > 0) whole += text;
  return whole;
}

/// The caps turn a refusal that comes late, or after much memory, into a failure that no load can cause.
void check_refusal(const Command& arguments, const std::string& cause, int status = 2) {
  Command command{"prlimit", "--cpu=5", "--data=600000000", "--core=0", cachelens_program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Finished finished = run(command);
  BOOST_TEST(finished.status == status, cause << ": status " << finished.status);
  BOOST_TEST(holds(finished.err, cause));
  BOOST_TEST(finished.err.size() < 5000U);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(limits, TempDirectory)

BOOST_AUTO_TEST_CASE(of_the_configuration_file) {
  SKIP_IF_SANITIZED();
  check_refusal({"check-config", "/dev/zero"}, "limit of 1048576 bytes");
  std::string events;
  for (int code = 100; code < 200; ++code) events += "'r" + std::to_string(code) + "',";
  const std::vector<std::pair<std::string, std::string>> cases{
      {repeated("a.", 300'000) + "a = 1", "limit of 10000 dots"},
      {repeated("a.", 10'000) + "a = 1", "unknown key"},
      {"a = " + repeated("[", 500'000), "nested"},
      {repeated("[[target]]\nname = 'a'\n", 40'000), "at most 1000 targets"},
      {"[[target]]\nname = '" + repeated("a", 500'000) + "'", "limit of 4096 bytes"},
      {"[[target]]\nlabel = '" + repeated("a", 101) + "'", "at most 100 bytes"},
      {"[[target]]\ncmdline = '" + repeated("\\pL{1000}", 100) + "'", "too large"},
      {repeated("[[target]]\ncmdline = '\\pL{30}'\n", 1000), "limit of 200000 instructions"},
      {"events = [" + events + "]", "at most 64 events"},
      {"limits.targets = 1001", "from 1 to 1000"},
      {"limits.series = 1000001", "from 100 to 1000000"},
      {"password_file = '/dev/zero'", "over 64 KiB"},
      {"tls = {certificate = '/dev/zero', key = '/dev/zero'}", "cannot load the TLS certificate"},
  };
  for (const auto& [text, cause] : cases) check_refusal({"check-config", write("c.toml", text)}, cause);
}

BOOST_AUTO_TEST_CASE(of_flags) {
  SKIP_IF_SANITIZED();
  const Child subject{{"sleep", "600"}};
  const std::vector<std::tuple<std::string, std::string, std::string>> cases{
      {"--pid", repeated(pid_of(subject) + ",", 5000), "at most 1000 targets"},
      {"--name", repeated("a", 100'000), "limit of 4096 bytes"},
      {"--event", repeated("a", 300), "256 bytes"},
      {"--duration", "9999h", "between 10ms and 24h"},
      {"--replay-hold", "1s", "between 0 and 100ms"},
      {"--cache", "l2=999G/8", "at most 2 GiB"},
  };
  for (const auto& [flag, value, cause] : cases)
    check_refusal({"report", "--pid", pid_of(subject), flag, value}, cause);
}

BOOST_AUTO_TEST_CASE(of_stored_reports) {
  SKIP_IF_SANITIZED();
  check_refusal({"compare", "/dev/zero", "/dev/zero"}, "longer than the limit");
  const std::string deep = write("deep.json", std::string(1'000'000, '['));
  check_refusal({"compare", deep, deep}, "at most 32 deep");
  const std::string wide = write("wide.json", "[" + repeated(repeated("0,", 1000), 10'000) + "0]");
  check_refusal({"compare", wide, wide}, "a report has at most");
}

BOOST_AUTO_TEST_CASE(of_traces) {
  SKIP_IF_SANITIZED();
  check_refusal({"trace", "/dev/zero"}, "limit of 1 MiB", 1);
  check_refusal({"trace", write("trace", "0x1000 70000\n")}, "65536", 1);
  check_refusal({"trace", "-", "--shape", "99999999x99999999"}, "at most 2^46 elements");
  check_refusal({"trace", "-", "--shape", repeated("2x", 16) + "2"}, "16");
  check_refusal({"trace", "-", "--thresholds", "/dev/zero"}, "limit of 16384 bytes");
}

BOOST_AUTO_TEST_SUITE_END()
