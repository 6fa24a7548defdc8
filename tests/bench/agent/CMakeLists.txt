add_executable(bench_subject subject.cpp redis_load.cpp)
target_link_libraries(bench_subject PRIVATE Threads::Threads)
cachelens_options(bench_subject)
add_dependencies(bench_subject cachelens)

add_custom_target(cost_benchmark)
add_dependencies(cost_benchmark bench_subject loops)
