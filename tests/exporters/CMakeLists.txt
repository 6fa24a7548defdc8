find_package(nlohmann_json REQUIRED)

cachelens_test(exporters LIBRARIES cachelens_exporters nlohmann_json::nlohmann_json SOURCES samples.cpp)
add_dependencies(test_exporters cachelens loops advice_pairs)
