if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  cachelens_test(safety LIBRARIES cachelens_collectors)
  add_dependencies(test_safety cachelens subjects)
endif()
