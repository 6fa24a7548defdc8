find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(tomlplusplus REQUIRED)

cachelens_library(cachelens_core include)
add_library(cachelens::core ALIAS cachelens_core)
target_link_libraries(cachelens_core PUBLIC fmt::fmt tl::expected PRIVATE tomlplusplus::tomlplusplus)
