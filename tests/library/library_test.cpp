#include <boost/test/unit_test.hpp>

#include "support/child.hpp"
#include "support/temp_directory.hpp"

namespace cachelens::test {
namespace {

const std::string source = CACHELENS_SOURCE_DIR;

void cmake(Command arguments) {
  arguments.insert(arguments.begin(), CMAKE_PROGRAM);
  const Finished finished = run(arguments);
  BOOST_REQUIRE_MESSAGE(finished.status == 0, finished.out << finished.err);
}

/// Configures a copy of the consumer project, outside the checkout.
void configure_consumer(const TempDirectory& folder, const std::string& setting) {
  std::filesystem::copy(source + "/tests/library/consumer", folder / "consumer");
  cmake({"-S", folder / "consumer", "-B", folder / "build", "-G", "Ninja",
         "-DMANUAL=" + source + "/docs/library.md", setting});
}

BOOST_AUTO_TEST_CASE(the_manuals_examples_build_against_the_installed_library_and_print_what_it_shows) {
  const TempDirectory folder;
  cmake({"--install", CACHELENS_BUILD_DIR "/core", "--prefix", folder / "installed"});
  std::filesystem::rename(folder / "installed", folder / "moved");
  configure_consumer(folder, "-DCMAKE_PREFIX_PATH=" + folder / "moved");
  cmake({"--build", folder / "build"});
  const std::string expected = file_text(folder / "build/expected.txt");
  BOOST_TEST(expected.size() > 500U);
  BOOST_TEST(run({folder / "build/examples"}).out == expected);
}

BOOST_AUTO_TEST_CASE(a_project_can_add_the_checkout_as_a_subdirectory_and_gets_the_library_alone) {
  const TempDirectory folder;
  configure_consumer(folder, "-DCACHELENS_SOURCE=" + source);
  // Linking would compile the whole library a second time.
  cmake({"--build", folder / "build", "--target", "CMakeFiles/examples.dir/examples.cpp.o"});
  BOOST_TEST(std::filesystem::exists(folder / "build/cachelens/core"));
  BOOST_TEST(!std::filesystem::exists(folder / "build/cachelens/agent"));
}

}  // namespace
}  // namespace cachelens::test
