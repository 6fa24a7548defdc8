// Being watched changes nothing for a target, and shows nothing of its memory.
#include <sys/resource.h>

#include <cstring>
#include <sstream>

#include "safety/watched.hpp"
#include "support/http.hpp"

using namespace cachelens;
using namespace cachelens::test;

namespace {

std::size_t private_kibibytes(pid_t pid) {
  const std::string totals = file_text(process_path(pid, "smaps_rollup"));
  return std::stoul(std::string{status_field(totals, "Private_Dirty").value()});
}

/// What a subject has printed after its first line.
std::string complaints(const Child& subject) {
  const std::string text = subject.out();
  return text.substr(text.find('\n') + 1);
}

/// The secret, and any of its 8-byte words as a register would be printed.
std::vector<std::string> forms_of(const std::string& secret) {
  std::vector<std::string> forms;
  for (std::size_t at = 0; at < secret.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &secret[at], sizeof word);
    std::ostringstream hexadecimal;
    hexadecimal << std::hex << word;
    forms.insert(forms.end(), {secret.substr(at, sizeof word), std::to_string(word), hexadecimal.str()});
  }
  return forms;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(harm)

BOOST_AUTO_TEST_CASE(no_page_shared_after_fork_is_copied) {
  const Child parent = start_subject("forked-reader");
  const pid_t child = std::stoi(parent.out().substr(parent.out().rfind(' ')));
  const std::size_t before = private_kibibytes(child);
  await_holds(ServedAgent{watching({child})}, 50);
  // Its stack and the like. One burst reads more than this.
  BOOST_TEST(private_kibibytes(child) <= before + 64);
}

BOOST_AUTO_TEST_CASE(no_page_is_made_resident) {
  const Child subject = start_subject("fresh-pages");
  await_holds(ServedAgent{watching({subject.pid()})}, 100);
  BOOST_TEST(complaints(subject) == "");
}

BOOST_AUTO_TEST_CASE(epoll_wait_is_never_interrupted) {
  const Child subject = start_subject("polling");
  await_holds(ServedAgent{watching({subject.pid()})}, 100);
  BOOST_TEST(complaints(subject) == "");

  // The subject would have noticed.
  BOOST_TEST(wait_until([&] {
    subject.signal(SIGSTOP);
    await_state(subject.pid(), 'T');
    subject.signal(SIGCONT);
    return holds(complaints(subject), "interrupted");
  }));
}

BOOST_AUTO_TEST_CASE(gdb_attaches_and_uses_the_debug_registers) {
  const Child subject = start_subject("digest");
  const ServedAgent agent{watching({subject.pid()})};
  await_holds(agent, 20);
  const Finished gdb =
      run({"gdb", "-nx", "-batch", "--readnever", "-iex", "set debuginfod enabled off", "-p", pid_of(subject),
           "-ex", "watch *(long *)" + std::to_string(data_address(subject)), "-ex", "continue"});
  BOOST_TEST(gdb.status == 0, gdb.err);
  BOOST_TEST(holds(gdb.out, "Hardware watchpoint 1"));
  BOOST_TEST(holds(gdb.out, "New value"));
  await_holds(agent, 5);
}

BOOST_AUTO_TEST_CASE(output_is_byte_for_byte_the_same) {
  Child watched = start_subject("digest");
  await_holds(ServedAgent{watching({watched.pid()})}, 100);
  watched.stop();
  const std::string seen = complaints(watched);
  const Child alone = start_subject("digest");
  BOOST_TEST_REQUIRE(wait_until([&] { return complaints(alone).size() >= seen.size(); }));
  BOOST_TEST(seen.size() > 100);
  BOOST_TEST(complaints(alone).starts_with(seen));
}

BOOST_AUTO_TEST_CASE(a_secret_appears_in_no_output) {
  const std::string secret = "Zq7hunterXv9Kw3p";
  const Command command{"env", "TOKEN=" + secret, subjects_program, "secretive", secret};
  const Child subject = launch(command);
  const Command verbosely{"--log-level", "debug"};
  std::vector<Child> reports;
  for (const char* format : {"text", "json", "html", "prometheus"}) {
    reports.emplace_back(joined(
        {cachelens_program, "report", "--pid", pid_of(subject), "--duration", "10m", "--format", format},
        verbosely));
  }
  reports.emplace_back(joined({cachelens_program, "report", "--", "setpriv", "--pdeathsig=KILL"}, command));
  const TempDirectory directory;
  const std::string selector = "[[target]]\npid = " + pid_of(subject) + "\ncmdline = 'secretive Z.*'\n";
  ServedAgent agent{watching({}, joined(verbosely, {"--config", directory.write("config.toml", selector)}))};
  await_holds(agent, 30);
  expect_sweep(agent);

  std::vector<std::string> outputs{agent.scrape().text, http_get(agent.port(), "/").body};
  for (Child& report : reports) {
    BOOST_TEST_REQUIRE(wait_until([&] { return list_threads(report.pid()).value().size() > 1; }));
    report.stop();
    BOOST_TEST(!report.out().empty(), report.err());
    outputs.push_back(report.out() + report.err());
  }
  outputs.push_back(agent.process().err());
  for (const std::string& output : outputs) {
    for (const std::string& form : forms_of(secret))
      BOOST_TEST(!holds(output, form), form << " is in " << output);
  }
}

BOOST_FIXTURE_TEST_CASE(the_agent_is_closed_to_its_own_user_and_leaves_no_core, PlainUser) {
  SKIP_UNLESS(may_sample(), "kernel.perf_event_paranoid is above 2");
  const Child subject = launch(joined(launcher, {subjects, "steady"}));
  ServedAgent served{watching({subject.pid()}), launcher, agent};
  const auto can_read = [&](pid_t pid) {
    return run(joined(launcher, {"head", "-c1", process_path(pid, "environ")})).status == 0;
  };
  BOOST_TEST(can_read(subject.pid()));
  BOOST_TEST(!can_read(served.process().pid()));

  std::istringstream limits{file_text(process_path(served.process().pid(), "limits"))};
  std::string soft;
  std::string hard;
  while (limits >> soft && soft != "core") {
  }
  limits >> soft >> soft >> soft >> hard;
  BOOST_TEST(soft + ' ' + hard == "0 0");
}

BOOST_AUTO_TEST_SUITE_END()
