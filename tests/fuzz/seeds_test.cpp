#include <boost/test/unit_test.hpp>
#include <filesystem>

#include "kernel/files.hpp"
#include "targets.hpp"

namespace cachelens::fuzz {

BOOST_AUTO_TEST_CASE(every_target_survives_every_seed) {
  int seeds = 0;
  for (const char* folder :
       {CACHELENS_SOURCE_DIR "/tests/fuzz/seeds", CACHELENS_BUILD_DIR "/tests/fuzz/seeds"}) {
    for (const auto& file : std::filesystem::recursive_directory_iterator{folder}) {
      if (!file.is_regular_file()) continue;
      const std::string input = read_file(file.path()).value();
      BOOST_TEST_CONTEXT(file.path()) {
        for (const auto target : {kernel, traces, documents, symbols, interpreter})
          BOOST_CHECK_NO_THROW(target(input));
      }
      ++seeds;
    }
  }
  BOOST_TEST(seeds > 30);
}

}  // namespace cachelens::fuzz
