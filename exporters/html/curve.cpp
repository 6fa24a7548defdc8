#include "html/curve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cachelens/units.hpp"
#include "text/escape.hpp"
#include "text/phrases.hpp"

namespace cachelens {
namespace {

constexpr double left = 44;
constexpr double right = 640;
constexpr double top = 24;
constexpr double bottom = 220;

double octave_of(std::uint64_t bytes) { return std::log2(std::max(1.0, static_cast<double>(bytes))); }

struct Axes {
  int first_octave = 0;
  int last_octave = 0;
  double ratio_step = 0;
  int ratio_steps = 0;

  [[nodiscard]] double x(double octave) const {
    return left + (right - left) * (octave - first_octave) / (last_octave - first_octave);
  }
  [[nodiscard]] double y(double ratio) const {
    return bottom - (bottom - top) * ratio / (ratio_step * ratio_steps);
  }
};

Axes axes_for(std::span<const CurvePoint> curve, const CacheConfig& caches) {
  std::uint64_t least = curve.front().bytes;
  std::uint64_t most = curve.back().bytes;
  for (const CacheLevel level : enum_values<CacheLevel>) {
    if (caches[level].bytes > 0) least = std::min(least, caches[level].bytes);
    most = std::max(most, caches[level].bytes);
  }
  double peak = 0;
  for (const CurvePoint& point : curve) peak = std::max(peak, std::min(point.miss_ratio, 1.0));
  constexpr std::array steps{0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2};
  const double step =
      *std::find_if(steps.begin(), steps.end() - 1, [peak](double each) { return each * 5 >= peak; });
  return {static_cast<int>(octave_of(least)), static_cast<int>(octave_of(most)) + 1, step,
          std::max(2, static_cast<int>(std::ceil(peak / step)))};
}

std::string line(std::string_view kind, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", kind, x1, y1,
                     x2, y2);
}

std::string label(std::string_view kind, std::string_view anchor, double x, double y, std::string_view text) {
  return fmt::format(R"(<text class="{}" text-anchor="{}" x="{:.1f}" y="{:.1f}">{}</text>)", kind, anchor, x,
                     y, text);
}

std::string scales(const Axes& axes) {
  std::string svg;
  for (int step = 0; step <= axes.ratio_steps; ++step) {
    const double ratio = step * axes.ratio_step;
    svg += line("grid", left, axes.y(ratio), right, axes.y(ratio));
    svg += label("tick", "end", left - 8, axes.y(ratio) + 4, format_percent(ratio));
  }
  const int stride = (axes.last_octave - axes.first_octave) / 9 + 1;
  for (int octave = axes.first_octave; octave <= axes.last_octave; octave += stride) {
    svg += line("grid", axes.x(octave), bottom, axes.x(octave), bottom + 5);
    svg += label("tick", "middle", axes.x(octave), bottom + 19, format_bytes(std::exp2(octave)));
  }
  return svg;
}

std::string cache_marks(const Axes& axes, const CacheConfig& caches) {
  std::string svg;
  for (const CacheLevel level : enum_values<CacheLevel>) {
    if (caches[level].bytes == 0) continue;
    const double x = axes.x(octave_of(caches[level].bytes));
    svg += line("cache", x, top - 6, x, bottom);
    svg += label("cache-name", "middle", x, top - 11,
                 level_text(level) + " " + format_bytes(static_cast<double>(caches[level].bytes)));
  }
  return svg;
}

}  // namespace

std::string curve_svg(std::span<const CurvePoint> curve, const CacheConfig& caches) {
  const Axes axes = axes_for(curve, caches);
  std::string points;
  std::string dots;
  for (const CurvePoint& point : curve) {
    const double x = axes.x(octave_of(point.bytes));
    const double y = axes.y(point.miss_ratio);
    points += fmt::format("{:.1f},{:.1f} ", x, y);
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>{}: {} miss</title></circle>)", x,
                        y, format_bytes(static_cast<double>(point.bytes)),
                        html_escaped(format_percent(point.miss_ratio)));
  }
  return fmt::format(
      R"(<svg viewBox="0 0 680 244" role="img" aria-label="Miss ratio by cache size">{0}{1})"
      R"(<polygon class="area" points="{2:.1f},{3} {4}{5:.1f},{3}"/><polyline class="curve" points="{4}"/>{6}</svg>)",
      scales(axes), cache_marks(axes, caches), axes.x(octave_of(curve.front().bytes)), bottom, points,
      axes.x(octave_of(curve.back().bytes)), dots);
}

}  // namespace cachelens
