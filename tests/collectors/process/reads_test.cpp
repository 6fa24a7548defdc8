#include <atomic>
#include <boost/test/unit_test.hpp>

#include "process/background_reads.hpp"
#include "process/trait_reader.hpp"
#include "support/wait.hpp"

using namespace cachelens;
using namespace std::literals;

BOOST_AUTO_TEST_SUITE(reads)

BOOST_AUTO_TEST_CASE(stuck_reads_hold_up_no_other_and_complete_late) {
  const auto freed = std::make_shared<std::atomic<bool>>(false);
  std::vector<pid_t> completed;
  BackgroundReads reads;
  const auto submit = [&](pid_t pid, bool stuck) {
    return reads.submit(pid, [=, &completed] {
      if (stuck) freed->wait(false);
      return BackgroundReads::Completion{[pid, &completed] { completed.push_back(pid); }};
    });
  };
  const auto completes = [&](std::size_t count) {
    return test::wait_until([&] { return reads.collect(5ms), completed.size() == count; });
  };
  for (const pid_t pid : {1, 2, 3, 4}) BOOST_TEST(submit(pid, pid != 4));
  BOOST_TEST_REQUIRE(completes(1));
  BOOST_TEST(completed.front() == 4);
  BOOST_TEST(!submit(1, true));
  *freed = true;
  freed->notify_all();
  BOOST_TEST(completes(4));
}

BOOST_AUTO_TEST_CASE(the_first_argument_confirms_a_process_name) {
  BOOST_TEST(was_started_as("redis-server", "/usr/bin/redis-server 127.0.0.1:6379"));
  BOOST_TEST(was_started_as("python3", "/opt/my tools/python3\0job.py"sv));
  BOOST_TEST(!was_started_as("job.py", "/usr/bin/python3\0job.py"sv));
  BOOST_TEST(!was_started_as("", ""));
}

BOOST_AUTO_TEST_CASE(a_cut_name_is_completed_from_the_first_arguments) {
  BOOST_TEST(uncut_name("a-script-with-a", "/bin/sh\0-e\0./a-script-with-a-long-name"sv) ==
             "a-script-with-a-long-name");
  BOOST_TEST(uncut_name("short", "shorter").empty());
}

BOOST_AUTO_TEST_SUITE_END()
