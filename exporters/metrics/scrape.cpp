#include "metrics/scrape.hpp"

#include <prometheus/text_serializer.h>

#include <cmath>
#include <sstream>

#include "text/escape.hpp"

namespace cachelens {
namespace {

bool is_measured(std::optional<double> value) { return value && std::isfinite(*value); }

class SeriesCounter final : public SeriesSink {
 public:
  void add(std::optional<double> value, LabelValues /*labels*/) override {
    count += is_measured(value) ? 1 : 0;
  }
  void add(const HoldHistogram& histogram) override { count += histogram.counts.size() + 2; }

  std::size_t count = 0;
};

/// Families are built and written one at a time, so that the model of a whole scrape is never in memory.
class FamilyBuilder final : public SeriesSink {
 public:
  template <typename Subject>
  explicit FamilyBuilder(const Metric<Subject>& metric) : label_names_{metric.labels}, families_(1) {
    constexpr EnumMap<MetricType, prometheus::MetricType> types{
        {prometheus::MetricType::Gauge, prometheus::MetricType::Counter, prometheus::MetricType::Histogram}};
    families_[0] = {std::string{metric.name}, std::string{metric.help}, types[metric.type]};
  }

  void set_target(std::string_view escaped_label) { target_ = escaped_label; }

  void add(std::optional<double> value, LabelValues labels) override {
    if (!is_measured(value)) return;
    prometheus::ClientMetric& series = families_[0].metric.emplace_back();
    series.gauge.value = series.counter.value = *value;
    series.label.reserve(labels.size() + 1);
    if (target_) series.label.push_back({"target", std::string{*target_}});
    auto name = label_names_.begin();
    for (const std::string_view label : labels) {
      series.label.push_back({std::string{*name++}, printable_capped(label, max_label_bytes)});
    }
  }

  void add(const HoldHistogram& holds) override {
    auto& histogram = families_[0].metric.emplace_back().histogram;
    for (std::size_t i = 0; i < HoldHistogram::bounds_seconds.size(); ++i) {
      histogram.sample_count += holds.counts[i];
      histogram.bucket.push_back({histogram.sample_count, HoldHistogram::bounds_seconds[i]});
    }
    histogram.sample_count += holds.counts.back();  // the serializer adds the +Inf bucket
    histogram.sample_sum = holds.sum.count();
  }

  void write_to(std::ostream& out) const {
    if (!families_[0].metric.empty()) prometheus::TextSerializer{}.Serialize(out, families_);
  }

 private:
  std::span<const std::string_view> label_names_;
  std::optional<std::string_view> target_;
  std::vector<prometheus::MetricFamily> families_;
};

struct BudgetedTarget {
  ScrapedTarget scraped;
  std::string label;
  EnumMap<Tier, bool> admitted;
};

/// Admits whole tiers, so that a total never appears without its divisor. Returns the series left out.
std::size_t admit(std::vector<BudgetedTarget>& targets, std::size_t room) {
  std::size_t dropped = 0;
  for (const Tier tier : enum_values<Tier>) {
    for (BudgetedTarget& target : targets) {
      SeriesCounter series;
      for (const TargetMetric& metric : target_metrics(tier)) metric.read(target.scraped, series);
      target.admitted[tier] = dropped == 0 && series.count <= room;
      if (target.admitted[tier]) {
        room -= series.count;
      } else {
        dropped += series.count;
      }
    }
  }
  return dropped;
}

}  // namespace

std::string ScrapeWriter::write(const Snapshot& snapshot, std::size_t max_series) {
  std::vector<BudgetedTarget> targets;
  auto earlier_rosters = std::exchange(rosters_, {});
  for (const TargetSnapshot& target : snapshot.targets) {
    rosters_.insert(earlier_rosters.extract(target.label));
    targets.push_back({{target, rosters_[target.label].choose(target.replay.functions, snapshot.duration)},
                       printable_capped(target.label, max_label_bytes)});
  }
  const ScrapedHost host{snapshot, admit(targets, max_series)};

  std::ostringstream out;
  for (const Tier tier : enum_values<Tier>) {
    for (const TargetMetric& metric : target_metrics(tier)) {
      FamilyBuilder family{metric};
      for (const BudgetedTarget& target : targets) {
        family.set_target(target.label);
        if (target.admitted[tier]) metric.read(target.scraped, family);
      }
      family.write_to(out);
    }
  }
  for (const HostMetric& metric : host_metrics()) {
    FamilyBuilder family{metric};
    metric.read(host, family);
    family.write_to(out);
  }
  return std::move(out).str();
}

}  // namespace cachelens
