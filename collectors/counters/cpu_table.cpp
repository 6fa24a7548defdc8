#include "counters/cpu_table.hpp"

#include <linux/perf_event.h>

#include <algorithm>

namespace cachelens {
namespace {

constexpr EventRow generic(std::string_view role, std::string_view name, perf_hw_id event) {
  return {role, name, event, Placement::any, true};
}

/// Arm's codes are architectural, and unlike generic events they reach each kind of core on any kernel.
std::vector<EventRow> basic_events(Vendor vendor) {
  if (vendor == Vendor::arm) return {{"cycles", "CPU_CYCLES", 0x11}, {"instructions", "INST_RETIRED", 0x8}};
  return {generic("cycles", "cycles", PERF_COUNT_HW_CPU_CYCLES),
          generic("instructions", "instructions", PERF_COUNT_HW_INSTRUCTIONS)};
}

Design with_events(Design design, const std::vector<EventRow>& events) {
  design.events = basic_events(design.traits.vendor);
  design.events.insert(design.events.end(), events.begin(), events.end());
  return design;
}

constexpr CoreTraits intel(double vector_bits) {
  return {.vendor = Vendor::intel, .slots_per_cycle = 4, .vector_bits = vector_bits};
}

constexpr CoreTraits zen(double vector_bits) { return {.vendor = Vendor::amd, .vector_bits = vector_bits}; }

constexpr CoreTraits neoverse(double slots, double frontend_mispredict_cycles, double vector_bits = 128) {
  return {.vendor = Vendor::arm,
          .slots_per_cycle = slots,
          .frontend_mispredict_cycles = frontend_mispredict_cycles,
          .vector_bits = vector_bits};
}

std::vector<Design> make_designs() {
  std::vector<Design> designs{
      // With SMT, the kernel's workaround for erratum HSD29 leaves each thread half its counters.
      {"haswell-x", intel(256), {{6, 0x3f}}, 8, 2},
      {"broadwell-x", intel(256), {{6, 0x4f}}, 8, 4},
      {"skylake-x", intel(512), {{6, 0x55, 0x55, 0, 4}}, 8, 4},
      {"cascadelake-x", intel(512), {{6, 0x55, 0x55, 5, 0xf}}, 8, 4},
      {"icelake-x", intel(512), {{6, 0x6a}, {6, 0x6c}}, 8},
      {"sapphirerapids", intel(512), {{6, 0x8f}}, 8},
      {"emeraldrapids", intel(512), {{6, 0xcf}}, 8},
      {"graniterapids", intel(512), {{6, 0xad, 0xae}}, 8},
      {"sierraforest", intel(256), {{6, 0xaf}}, 8},
      {"alderlake-p", intel(256), {{6, 0x97}, {6, 0x9a}, {6, 0xb7}, {6, 0xba}, {6, 0xbf}}, 8, 8, "cpu_core"},
      {"alderlake-e",
       intel(256),
       {{6, 0x97}, {6, 0x9a}, {6, 0xb7}, {6, 0xba}, {6, 0xbe, 0xbf}},
       6,
       6,
       "cpu_atom"},
      {"zen2", zen(256), {{23, 0x30, 0xff}}, 6},
      {"zen3", zen(256), {{25, 0x00, 0x0f}, {25, 0x20, 0x2f}, {25, 0x40, 0x5f}}, 6},
      {"zen4", zen(512), {{25, 0x10, 0x1f}, {25, 0x30, 0x3f}, {25, 0x60, 0xff}}, 6},
      {"zen5", zen(512), {{26, 0x00, 0x2f}, {26, 0x40, 0x4f}, {26, 0x60, 0x7f}}, 6},
      {"neoverse-n1", neoverse(0, 0), {{0x41, 0xd0c}}, 6},
      {"neoverse-v1", neoverse(8, 4, 256), {{0x41, 0xd40}}, 6},
      {"neoverse-n2", neoverse(5, 1), {{0x41, 0xd49}, {0x6d, 0xd49}}, 6},  // 0x6d: Azure Cobalt 100
      {"neoverse-v2", neoverse(8, 1), {{0x41, 0xd4f}}, 6},
  };
  for (Design& design : designs) design = with_events(design, vendor_events(design.name));
  return designs;
}

/// The kernel's `cache-references` and `cache-misses` mean another cache for each vendor.
Design make_generic(Vendor vendor, const std::vector<EventRow>& cache_events) {
  return with_events({"generic", {.vendor = vendor}}, cache_events);
}

}  // namespace

bool Design::matches(const CpuId& id) const {
  return id.vendor == traits.vendor &&
         std::any_of(models.begin(), models.end(), [&](const ModelRange& range) {
           return id.family == range.family && id.model >= range.first_model &&
                  id.model <= range.last_model && id.stepping >= range.first_stepping &&
                  id.stepping <= range.last_stepping;
         });
}

const EventRow* Design::find(Role role) const {
  const auto row = std::find_if(events.begin(), events.end(),
                                [&](const EventRow& each) { return each.role == name_of(role); });
  return row == events.end() ? nullptr : &*row;
}

RoleSet Design::roles() const {
  RoleSet all;
  for (const EventRow& row : events) {
    if (const auto role = enum_named<Role>(row.role)) all |= {*role};
  }
  return all;
}

std::span<const Design> known_designs() {
  static const std::vector<Design> designs = make_designs();
  return designs;
}

const Design& generic_design(Vendor vendor) {
  static const std::array designs{
      make_generic(Vendor::other, {}),
      make_generic(Vendor::intel,
                   {generic("llc_accesses", "cache-references", PERF_COUNT_HW_CACHE_REFERENCES),
                    generic("llc_misses", "cache-misses", PERF_COUNT_HW_CACHE_MISSES)}),
      make_generic(Vendor::amd, {generic("l2_accesses", "cache-references", PERF_COUNT_HW_CACHE_REFERENCES),
                                 generic("l2_misses", "cache-misses", PERF_COUNT_HW_CACHE_MISSES)}),
      make_generic(Vendor::arm,
                   {{"l1d_accesses", "L1D_CACHE", 0x4}, {"l1d_misses", "L1D_CACHE_REFILL", 0x3}})};
  return designs[static_cast<std::size_t>(vendor)];
}

}  // namespace cachelens
