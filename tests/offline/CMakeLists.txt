find_package(nlohmann_json REQUIRED)

cachelens_test(offline LIBRARIES nlohmann_json::nlohmann_json)
add_dependencies(test_offline cachelens)
