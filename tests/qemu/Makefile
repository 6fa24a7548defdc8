# Cross-builds the guest from the agent's own sources. Run by scripts/test-qemu, in its build folder.
ROOT := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)
CXX := aarch64-linux-gnu-g++
CXXFLAGS := -std=c++20 -O0 -MMD -Wall -Wextra -Werror -Wno-missing-field-initializers \
  $(addprefix -I$(ROOT)/,core/include collectors tests) -isystem sysroot/usr/include

SOURCES := $(wildcard $(addprefix $(ROOT)/,core/src/counter_*.cpp collectors/counters/*.cpp \
  collectors/kernel/*.cpp collectors/perf/event.cpp collectors/perf/group.cpp collectors/process/procfs.cpp \
  collectors/process/denial.cpp tests/collectors/counters/watch.cpp tests/qemu/guest.cpp))
OBJECTS := $(SOURCES:$(ROOT)/%.cpp=objects/%.o)

guest: $(OBJECTS)
	$(CXX) $^ -Lsysroot/usr/lib/aarch64-linux-gnu -lfmt -lpfm -o $@

objects/%.o: $(ROOT)/%.cpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -c $< -o $@

-include $(OBJECTS:.o=.d)
