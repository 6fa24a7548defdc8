#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>
#include <filesystem>

#include "io/log.hpp"
#include "io/output.hpp"
#include "io/rate_limit.hpp"
#include "support/child.hpp"
#include "support/temp_directory.hpp"

using namespace cachelens;
using namespace cachelens::test;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

namespace {

struct Folder : TempDirectory {
  [[nodiscard]] std::ptrdiff_t files() const { return std::distance(fs::directory_iterator{path()}, {}); }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(io, Folder)

BOOST_AUTO_TEST_CASE(a_file_is_replaced_through_its_link_and_keeps_its_mode) {
  const std::string file = write("report", "old");
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("report", *this / "latest");
  BOOST_TEST(write_output(*this / "latest", "new").has_value());
  BOOST_TEST(file_text(file) == "new");
  BOOST_TEST(fs::is_symlink(*this / "latest"));
  BOOST_TEST(static_cast<int>(fs::status(file).permissions()) == 0600);
  BOOST_TEST(files() == 2);
}

BOOST_AUTO_TEST_CASE(a_write_that_fails_or_is_killed_half_way_leaves_the_old_file) {
  const std::string file = write("report", "old");
  for (const bool killed : {false, true}) {
    Child writer = Child::forked([&] {
      // Past this size the kernel refuses the write, as a full disk would, and sends a fatal signal.
      const rlimit size{1000, 1000};
      const rlimit no_core{};
      ::setrlimit(RLIMIT_FSIZE, &size);
      ::setrlimit(RLIMIT_CORE, &no_core);
      if (!killed) std::signal(SIGXFSZ, SIG_IGN);
      ::_exit(write_output(file, std::string(5000, 'x')).error().code);
    });
    BOOST_TEST(writer.wait() == (killed ? 128 + SIGXFSZ : EFBIG));
    BOOST_TEST(file_text(file) == "old");
    BOOST_TEST(files() == 1);
  }
}

BOOST_AUTO_TEST_CASE(streams_are_written_to_and_never_replaced) {
  const std::string fifo = *this / "fifo";
  ::mkfifo(fifo.c_str(), 0600);
  Child reader{{"cat", fifo}};
  BOOST_TEST(write_output(fifo, "through").has_value());
  reader.wait();
  BOOST_TEST(reader.out() == "through");

  Child writer =
      Child::forked([] { ::_exit(write_output({}, "a") && write_output("/dev/stdout", "b") ? 0 : 1); });
  BOOST_TEST(writer.wait() == 0);
  BOOST_TEST(writer.out() == "ab");
}

BOOST_AUTO_TEST_CASE(a_bad_path_is_found_before_the_work) {
  BOOST_TEST(check_output(*this / "missing/report").error().code == ENOENT);
  BOOST_TEST(check_output(path()).error().code == EISDIR);
  BOOST_TEST(check_output(*this / "report").has_value());
  BOOST_TEST(files() == 0);
}

BOOST_AUTO_TEST_CASE(a_rate_limit_allows_a_burst_and_then_a_trickle) {
  RateLimit limit{3, 10s};
  const auto start = RateLimit::Clock::now();
  std::vector<int> allowed;
  for (int second = 0; second < 25; ++second) {
    if (limit.allow(start + second * 1s)) allowed.push_back(second);
  }
  BOOST_TEST(allowed == (std::vector{0, 1, 2, 10, 20}));
}

BOOST_AUTO_TEST_CASE(a_json_log_holds_any_bytes_and_is_rate_limited) {
  Child child = Child::forked([] {
    configure_log({.format = LogFormat::json});
    for (int i = 0; i < 1000; ++i) log(LogLevel::error, "\"{}\"\n\xff");
  });
  child.wait();
  const std::string text = child.err();
  BOOST_TEST(text.substr(text.find("\"level\""), 51) == R"("level":"error","message":"\"{}\"\\x0a\\xff"})"
                                                        "\n{\"tim");
  BOOST_TEST(std::count(text.begin(), text.end(), '\n') < 40);
}

BOOST_AUTO_TEST_SUITE_END()
