#pragma once

#include "replay/address_space.hpp"
#include "replay/sampler.hpp"
#include "replay/x86/clock_pages.hpp"

namespace cachelens {

/// The memory that one burst may trust: what was read while its thread stood still, and what the target
/// can't write. Anything else may be newer than the sampled registers.
class BurstMemory final : public x86::MemorySource {
 public:
  /// `hold` is null if the thread runs on. Nothing is read after `deadline`.
  BurstMemory(AddressSpace& space, const x86::ClockPages& clock, const Sampler* hold,
              Clock::time_point deadline);

  bool read_data(std::uint64_t address, AddressSpace::Page page) override;
  bool read_code(std::uint64_t address, AddressSpace::Page page) override;
  std::uint64_t code_identity(std::uint64_t address) override { return space_.code_identity(address); }
  std::optional<std::uint64_t> timestamp() override { return x86::ClockPages::timestamp(); }

  [[nodiscard]] std::uint32_t data_pages() const { return data_pages_; }
  /// Leaves all further data unknown.
  void stop_reading_data() { reads_data_ = false; }
  /// Reads on although the thread runs, for a caller that will use none of the results.
  void rehearse_until(Clock::time_point deadline) {
    deadline_ = deadline;
    rehearsing_ = true;
  }

 private:
  template <typename Read>
  bool read_if_trusted(const Mapping* mapping, AddressSpace::Page page, Read read);

  AddressSpace& space_;
  const x86::ClockPages& clock_;
  const Sampler* hold_;
  Clock::time_point deadline_;
  std::uint32_t data_pages_ = 0;
  bool reads_data_ = true;
  bool rehearsing_ = false;
};

}  // namespace cachelens
