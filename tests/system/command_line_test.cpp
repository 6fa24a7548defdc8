#include <sys/mount.h>

#include "support/http.hpp"
#include "system/system.hpp"

using namespace cachelens::test;

BOOST_AUTO_TEST_SUITE(command_line)

BOOST_AUTO_TEST_CASE(a_wrong_call_exits_2_and_a_failure_1_naming_the_cause) {
  const TempDirectory directory;
  const Child subject{{"sleep", "600"}};
  const std::string pid = pid_of(subject);
  const ServedAgent occupant{{"--pid", pid}};
  const std::string bad = directory.write("bad.toml", "\n[replay]\nhold = true\n");
  const std::string keyless =
      directory.write("tls.toml", "[tls]\ncertificate = 'none.crt'\nkey = 'none.key'\n");
  const std::vector<std::tuple<Command, int, std::string>> cases{
      {{"reprot"}, 2, "no command `reprot`"},
      {{"report", "--pid", pid, "--frobnicate"}, 2, "--frobnicate"},
      {{"report", "--pid", pid, "--duration", "10"}, 2, "--duration: \"10\" is not a duration"},
      {{"report", "--pid", pid, "--format", "xml"}, 2, "--format"},
      {{"report", "--pid", pid, "--event", "no-such-event"}, 2, "no-such-event"},
      {{"report", "--pid", "abc"}, 2, "--pid: \"abc\" is not a process id"},
      {{"report", "--"}, 2, "no command follows"},
      {{"--pid", pid, "--interval", "fast"}, 2, "--interval"},
      {{"serve", "--pid", pid, "--config", bad}, 2, "bad.toml:3: replay.hold"},
      {{"serve", "--pid", pid, "--config", keyless}, 2, "none.crt"},
      {{"check-config", bad}, 2, "bad.toml:3: replay.hold"},
      {{"check-config", keyless}, 2, "none.crt"},
      {{"check-config", directory / "none.toml"}, 2, "none.toml: No such file"},
      {{"compare", bad, bad, "--fail-on-regression"}, 2, "bad.toml"},
      {{"report", "--pid", "2000000000"}, 1, "there is no process 2000000000"},
      {{"report", "--pid", pid, "--output", directory / "none/report"}, 1, "none/report: No such file"},
      {{"report", "--", directory / "none"}, 1, "cannot run " + directory / "none"},
      {{"serve", "--pid", pid, "--listen", "127.0.0.1:" + std::to_string(occupant.port())}, 1, "in use"},
      {{"top", "--pid", pid}, 1, "terminal"},
  };
  for (const auto& [arguments, status, cause] : cases) {
    const Finished finished = run_cachelens(arguments);
    BOOST_TEST(finished.status == status, cause);
    BOOST_TEST(holds(finished.err, cause));
    BOOST_TEST(finished.out == "");
  }
}

BOOST_AUTO_TEST_CASE(the_example_configuration_is_valid) {
  const Finished finished = run_cachelens({"check-config", CACHELENS_SOURCE_DIR "/config/cachelens.toml"});
  BOOST_TEST(finished.status == 0, finished.err);
  BOOST_TEST(holds(finished.out, "is valid"));
}

BOOST_AUTO_TEST_CASE(doctor_agrees_with_the_agent) {
  const Child subject{{"sleep", "600"}};
  const ScrapeText scrape = ServedAgent{{"--pid", pid_of(subject)}}.scrape();
  const std::string said = run_cachelens({"doctor", "--format", "json"}).out;
  for (const auto& [check, collector] : {std::pair{"hardware_counters", "hardware"}, {"replay", "replay"}}) {
    const bool up = scrape.value("collector_up", {collector}).value() == 1;
    const std::size_t status = said.find("\"status\"", said.find(std::string{"\"name\": \""} + check));
    BOOST_TEST(said.substr(status).starts_with(R"("status": "no")") == !up, said);
  }
}

BOOST_AUTO_TEST_CASE(a_command_keeps_its_arguments_input_and_status) {
  const Finished finished =
      run_cachelens({"report", "--format", "json", "--", "sh", "-c", R"(cat; printf '<%s>' "$@"; exit 7)",
                     "sh", "[a,b]", "", "--", "--help"},
                    "input");
  BOOST_TEST(finished.status == 7);
  BOOST_TEST(holds(finished.err, "input<[a,b]><><--><--help>"));
  BOOST_TEST(finished.out.starts_with("{"));
  BOOST_TEST(holds(finished.out, R"("target": "sh")"));
  BOOST_TEST(run_cachelens({"report", "--", "sh", "-c", "kill -KILL $$"}).status == 128 + SIGKILL);
}

BOOST_AUTO_TEST_CASE(a_command_inherits_nothing_of_the_agent) {
  const TempDirectory directory;
  const Command self_portrait{
      "sh", "-c", "grep -E '^(Sig[BI]|Cap|NoNew)' /proc/self/status; ulimit -a; env; ls /proc/self/fd"};
  Command measured{"report", "--output", directory / "report", "--"};
  measured.insert(measured.end(), self_portrait.begin(), self_portrait.end());
  BOOST_TEST(run_cachelens(measured).out == run(self_portrait).out);
}

BOOST_AUTO_TEST_CASE(a_command_and_its_children_are_measured_and_undisturbed) {
  SKIP_UNLESS_REPLAY();
  const TempDirectory directory;
  const std::string script =
      loops_program + " --rounds 400 sum:16M; " + loops_program + " --rounds 400 sum:16M";
  const Finished finished = run_cachelens(
      {"report", "--format", "prometheus", "--output", directory / "report", "--", "sh", "-c", script});
  BOOST_TEST(finished.out == run({"sh", "-c", script}).out);
  const ScrapeText report{file_text(directory / "report")};
  BOOST_TEST(is_in_state(report, "sh", "ok"), report.text);
  BOOST_TEST(std::abs(report.value("cache_miss_ratio", {l1d, replayed}).value_or(1) - 0.125) < 0.02);
}

BOOST_AUTO_TEST_CASE(a_signal_makes_report_print_what_it_has_and_serve_end_cleanly) {
  const Child subject{{"sleep", "600"}};
  for (const int signal : {SIGINT, SIGTERM}) {
    Child report{
        {cachelens_program, "report", "--pid", pid_of(subject), "--duration", "1h", "--log-level", "debug"}};
    BOOST_TEST_REQUIRE(wait_until([&] { return report.err().find("watching sleep") != std::string::npos; }));
    BOOST_TEST(report.stop(signal) == 0);
    BOOST_TEST(holds(report.out(), "sleep"));

    ServedAgent agent{{"--pid", pid_of(subject), "--interval", "1h"}};
    BOOST_TEST(http_get(agent.port(), "/healthz").status == 200);
    BOOST_TEST(agent.process().stop(signal) == 0);
  }
}

BOOST_AUTO_TEST_CASE(an_output_file_is_whole_however_the_report_ends) {
  const TempDirectory directory;
  const Child subject{{"sleep", "600"}};
  const std::string file = directory.write("report", "old");
  for (const int signal : {SIGKILL, SIGINT}) {
    Child report{{cachelens_program, "report", "--pid", pid_of(subject), "--duration", "1h", "--log-level",
                  "debug", "--format", "json", "--output", file}};
    BOOST_TEST_REQUIRE(wait_until([&] { return report.err().find("watching sleep") != std::string::npos; }));
    BOOST_TEST(file_text(file) == "old");
    report.stop(signal);
  }
  BOOST_TEST((file_text(file).starts_with("{") && file_text(file).ends_with("}\n")));
  BOOST_TEST(run({"ls", "-A", directory.path()}).out == "report\n");
}

BOOST_AUTO_TEST_CASE(a_full_disk_leaves_the_old_output_file) {
  SKIP_UNLESS_ISOLATED();
  const TempDirectory disk;
  SKIP_UNLESS(::mount("tmpfs", disk.path().c_str(), "tmpfs", 0, "nr_blocks=1") == 0,
              "no tmpfs can be mounted");
  const std::string file = disk.write("report", "old");
  for (const Command& command :
       {Command{"report", "--output", file, "--", "true"}, {"trace", "-", "--output", file}}) {
    const Finished finished = run_cachelens(command, "0x1000\n");
    BOOST_TEST(finished.status == 1);
    BOOST_TEST(holds(finished.err, "cannot write " + file + ": No space left"));
    BOOST_TEST(file_text(file) == "old");
    BOOST_TEST(run({"ls", "-A", disk.path()}).out == "report\n");
  }
  ::umount(disk.path().c_str());
}

BOOST_AUTO_TEST_CASE(a_report_ends_with_its_process_and_fails_without_one) {
  Child subject{{"sleep", "600"}};
  Child report{
      {cachelens_program, "report", "--pid", pid_of(subject), "--duration", "1h", "--log-level", "debug"}};
  BOOST_TEST_REQUIRE(wait_until([&] { return report.err().find("watching sleep") != std::string::npos; }));
  subject.stop();
  BOOST_TEST(report.wait() == 0);

  SKIP_UNLESS_ISOLATED();
  const Finished finished = run_cachelens({"report", "--name", "no-such-program", "--duration", "50ms"});
  BOOST_TEST(finished.status == 1);
  BOOST_TEST(holds(finished.err, "no process matched"));
}

BOOST_AUTO_TEST_SUITE_END()
