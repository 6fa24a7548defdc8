add_executable(bench_models models.cpp)
target_link_libraries(bench_models PRIVATE cachelens::core)
cachelens_options(bench_models)
