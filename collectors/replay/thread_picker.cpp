#include "replay/thread_picker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "kernel/files.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

constexpr pid_t newest_ids = 32;
constexpr std::size_t enough_candidates = 4;
constexpr int max_generations = 6;

std::optional<Seconds> scheduled_time(pid_t pid, pid_t thread) {
  const auto text = read_file(process_path(pid, fmt::format("task/{}/schedstat", thread)));
  std::uint64_t nanoseconds = 0;
  if (!text) return std::nullopt;
  std::from_chars(text->data(), text->data() + text->size(), nanoseconds);
  return std::chrono::nanoseconds{nanoseconds};
}

std::optional<pid_t> status_id(std::string_view status, std::string_view key) {
  const auto ids = parse_pids(status_field(status, key).value_or(""));
  return ids.empty() ? std::nullopt : std::optional{ids.front()};
}

}  // namespace

ThreadPicker::Thread* ThreadPicker::find(pid_t thread) {
  const auto found =
      std::partition_point(threads_.begin(), threads_.end(), [&](const Thread& t) { return t.id < thread; });
  return found != threads_.end() && found->id == thread ? &*found : nullptr;
}

void ThreadPicker::take_census(double cores) {
  const auto started = Clock::now();
  const Seconds spent_before = thread_cpu_time();
  std::vector<Thread> threads;
  double total = 0;
  for (const pid_t id : list_threads(pid_).value_or(std::vector<pid_t>{})) {
    const auto cpu = scheduled_time(pid_, id);
    if (!cpu) continue;
    const Thread* before = find(id);
    const Seconds used = before && before->cpu <= *cpu ? *cpu - before->cpu : *cpu;
    threads.push_back({id, *cpu, used / (last_census_ ? Seconds{started - *last_census_} : Seconds{1})});
    total += threads.back().cores;
  }
  // The first census knows only what each thread has used in all its life.
  if (!last_census_ && total > cores) {
    for (Thread& thread : threads) thread.cores *= cores / total;
    total = cores;
  }
  std::sort(threads.begin(), threads.end(), [](const Thread& a, const Thread& b) { return a.id < b.id; });
  threads_ = std::move(threads);
  known_cores_ = total;
  const auto affordable =
      std::chrono::duration_cast<Clock::duration>((thread_cpu_time() - spent_before) / census_share_);
  earliest_census_ = started + std::max<Clock::duration>(affordable, 20ms);
  next_census_ = std::max(earliest_census_, started + (last_census_ ? 1s : 50ms));
  last_census_ = started;
}

void ThreadPicker::demote(pid_t thread) {
  if (Thread* known = find(thread)) {
    known->cores /= 2;
    known_cores_ -= known->cores;
  }
}

std::optional<PickedThread> ThreadPicker::pick_known(const TaskStat& first_thread, Random& random) {
  double draw = std::uniform_real_distribution{0.0, std::max(known_cores_, 0.0)}(random);
  for (Thread& thread : threads_) {
    if (thread.cores == 0 || (draw -= thread.cores) > 0) continue;
    if (thread.id == pid_) return PickedThread{pid_, first_thread};
    if (auto stat = read_thread_stat(pid_, thread.id)) return PickedThread{pid_, std::move(*stat)};
    known_cores_ -= std::exchange(thread.cores, 0);
    break;
  }
  return std::nullopt;
}

bool ThreadPicker::is_unlisted_descendant(pid_t pid, const std::unordered_set<pid_t>& listed) const {
  for (int generation = 0; generation < max_generations; ++generation) {
    if (listed.contains(pid) || pid == ::getpid()) return false;
    const auto stat = read_process_stat(pid);
    if (!stat) return false;
    if (stat->parent == pid_) return true;
    pid = stat->parent;
  }
  return false;
}

std::optional<PickedThread> ThreadPicker::pick_newborn(const std::unordered_set<pid_t>& listed,
                                                       Random& random) {
  // Ids are handed out in order, so whatever was born a moment ago has one of the last.
  const pid_t newest = last_pid().value_or(0);
  std::vector<PickedThread> running;
  for (pid_t id = newest; id > std::max(newest - newest_ids, 0) && running.size() < enough_candidates; --id) {
    const auto status = read_file(process_path(id, "status"));
    if (!status || !status_field(*status, "State").value_or("").starts_with('R')) continue;
    const auto pid = status_id(*status, "Tgid");
    if (!pid || (*pid == pid_ ? find(id) != nullptr : !is_unlisted_descendant(*pid, listed))) continue;
    if (auto stat = read_thread_stat(*pid, id)) running.push_back({*pid, std::move(*stat)});
  }
  if (running.empty()) return std::nullopt;
  return running[random() % running.size()];
}

std::optional<PickedThread> ThreadPicker::pick(const TaskStat& first_thread, double cores,
                                               const std::unordered_set<pid_t>& listed, Random& random) {
  if (Clock::now() >= next_census_) take_census(cores);
  // CPU time that the census can't account for went to threads and children that it never saw.
  constexpr double clock_noise = 0.1;
  const double unseen = 1 - known_cores_ / cores;
  if (unseen > clock_noise && std::bernoulli_distribution{std::min(unseen, 1.0)}(random)) {
    if (auto newborn = pick_newborn(listed, random)) return newborn;
    next_census_ = std::min(next_census_, earliest_census_);
  }
  return pick_known(first_thread, random);
}

}  // namespace cachelens
