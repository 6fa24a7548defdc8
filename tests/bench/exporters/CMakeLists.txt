# Without test_support, whose unoptimized copies of standard templates the linker would prefer.
add_executable(bench_exporters views.cpp ../../exporters/samples.cpp)
target_include_directories(bench_exporters PRIVATE ../..)
target_link_libraries(bench_exporters PRIVATE cachelens_exporters)
cachelens_options(bench_exporters)
