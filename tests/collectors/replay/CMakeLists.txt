if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  cachelens_test(replay LIBRARIES cachelens_collectors SOURCES replaying.cpp ../counters/watch.cpp)
  add_dependencies(test_replay subjects)
endif()
