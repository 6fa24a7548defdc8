#include "perf/group.hpp"

#include <array>
#include <cerrno>

namespace cachelens {
namespace {

constexpr int max_attempts = 8;
constexpr std::size_t header_words = 3;  // the number of events, time enabled, time running

}  // namespace

Result<PerfGroup> PerfGroup::open(std::span<const perf_event_attr> events, EventScope scope) {
  for (int attempt = 1;; ++attempt) {
    auto group = open_once(events, scope);
    // A thread born meanwhile inherits half a group, which spoils the whole in one of these two ways.
    const bool raced = !group && events.size() > 1 && events.front().inherit &&
                       (group.error().code == ECHILD || group.error().code == EINVAL);
    if (!raced || attempt == max_attempts) return group;
  }
}

Result<PerfGroup> PerfGroup::open_once(std::span<const perf_event_attr> events, EventScope scope) {
  PerfGroup group;
  group.events_.reserve(events.size());
  for (perf_event_attr attr : events) {
    const bool leads = group.events_.empty();
    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.disabled = leads && events.size() > 1;
    auto event = PerfEvent::open(attr, scope, leads ? nullptr : &group.events_.front());
    if (!event) return fail(event.error());
    group.events_.push_back(std::move(*event));
  }
  if (events.size() == 1) return group;
  GroupReading nothing_yet;
  return group.collect(nothing_yet)
      .and_then([&] { return group.events_.front().control(PERF_EVENT_IOC_ENABLE); })
      .map([&] { return std::move(group); });
}

Result<> PerfGroup::collect(GroupReading& interval) {
  std::array<std::uint64_t, header_words + max_events> buffer;
  const auto room = std::span{buffer}.first(header_words + events_.size());
  auto words = events_.front().read(room);
  // ECHILD: a thread is exiting, and its copy of the group is half taken apart.
  for (int attempt = 1; !words && words.error().code == ECHILD && attempt < max_attempts; ++attempt) {
    words = events_.front().read(room);
  }
  if (!words) return fail(words.error());
  if (words->size() != room.size()) return fail(Error{"a pinned perf event has lost its counter", ENODATA});
  using std::chrono::nanoseconds;
  advance(last_, nanoseconds(room[1]), nanoseconds(room[2]), room.subspan(header_words), interval);
  return {};
}

}  // namespace cachelens
