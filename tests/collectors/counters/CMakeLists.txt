cachelens_test(counters LIBRARIES cachelens_collectors SOURCES fake_pmu.cpp watch.cpp)

add_test(NAME counters_against_perf COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-counters --build ${PROJECT_BINARY_DIR})
set_tests_properties(counters_against_perf PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
