add_executable(bench_sleepers sleepers.cpp)
target_link_libraries(bench_sleepers PRIVATE Threads::Threads)
cachelens_options(bench_sleepers)
