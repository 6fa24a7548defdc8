cachelens_test(library)
target_compile_definitions(test_library PRIVATE CMAKE_PROGRAM="${CMAKE_COMMAND}")
