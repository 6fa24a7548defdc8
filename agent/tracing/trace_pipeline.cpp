#include "tracing/trace_pipeline.hpp"

#include <condition_variable>
#include <future>
#include <mutex>

namespace cachelens {
namespace {

/// Calls `deliver` with each batch, until it refuses one.
Result<> parse_all(const TraceSource& source, TraceParser parser,
                   const std::function<Result<>(TraceBatch&)>& deliver) {
  TraceBatch batch;
  while (true) {
    const auto piece = source();
    if (!piece) return fail(piece.error());
    auto delivered = parser.parse(*piece, batch).and_then([&] { return deliver(batch); });
    if (!delivered || piece->empty()) return delivered;
  }
}

/// A bounded queue between two threads. Batches are swapped in and out, so their memory is reused.
class BatchQueue {
 public:
  /// False once the queue is closed.
  bool push(TraceBatch& batch) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return closed_ || pushed_ - popped_ < ring_.size(); });
    if (closed_) return false;
    std::swap(ring_[pushed_++ % ring_.size()], batch);
    changed_.notify_one();
    return true;
  }

  /// False once the queue is closed and empty.
  bool pop(TraceBatch& batch) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return closed_ || pushed_ > popped_; });
    if (pushed_ == popped_) return false;
    std::swap(ring_[popped_++ % ring_.size()], batch);
    changed_.notify_one();
    return true;
  }

  void close() {
    const std::lock_guard lock{mutex_};
    closed_ = true;
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<TraceBatch, 4> ring_;
  std::size_t pushed_ = 0;
  std::size_t popped_ = 0;
  bool closed_ = false;
};

/// Closes the queue however its thread leaves, so that the other never waits for ever.
using QueueUser = std::unique_ptr<BatchQueue, decltype([](BatchQueue* queue) { queue->close(); })>;

Result<> analyze_in_parallel(const TraceSource& source, TraceAnalyzer& analyzer) {
  TraceParser parser = analyzer.parser();
  BatchQueue queue;
  auto simulation = std::async(std::launch::async, [&] {
    const QueueUser consumer{&queue};
    Result<> added;
    for (TraceBatch batch; added && consumer->pop(batch);) added = analyzer.add(batch);
    return added;
  });
  QueueUser producer{&queue};
  const Result<> parsed = parse_all(source, std::move(parser), [&](TraceBatch& batch) -> Result<> {
    if (!producer->push(batch)) return fail("the simulation has stopped");
    return {};
  });
  producer.reset();
  const Result<> simulated = simulation.get();
  return simulated ? parsed : simulated;
}

}  // namespace

Result<> analyze_trace(const TraceSource& source, TraceAnalyzer& analyzer, ExecPolicy policy) {
  if (policy == ExecPolicy::parallel) return analyze_in_parallel(source, analyzer);
  return parse_all(source, analyzer.parser(), [&](const TraceBatch& batch) { return analyzer.add(batch); });
}

}  // namespace cachelens
