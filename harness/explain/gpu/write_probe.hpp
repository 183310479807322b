#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "device/instrument/instrument.hpp"
#include "device/instrument/write_trace.hpp"
#include "emu/checks/collector.hpp"
#include "emu/engine/events.hpp"

namespace warpdiff::detail {

/// Logs the emulator's writes as the instrumented kernel logs the GPU's. It is for a run with one
/// worker.
class WriteProbe final : public Observer {
 public:
  /// Shared memory is logged where it is one of the instrumented kernel's `variables`.
  WriteProbe(const Job& job, std::span<const instrumentation::WatchedVariable> variables,
             const WriteFilter& filter)
      : job_(job), variables_(variables), filter_(filter) {}

  [[nodiscard]] bool watches_accesses() const override { return true; }
  void on_access(const MemoryAccess& access) override;
  void on_pause(const Thread& thread) override;

  [[nodiscard]] WriteTrace take_trace();
  /// Where in the source one of its writes was made.
  [[nodiscard]] const RawAccess& sighting_at(std::size_t site) const { return sightings_.at(site); }

 private:
  /// A store whose value is yet to be read: it is announced before it is made.
  struct Pending {
    std::size_t index = 0;
    AddressRange bytes;
  };

  [[nodiscard]] std::optional<MemoryId> identify(const MemoryObject& area) const;
  std::optional<MemoryId> memory_of(const MemoryObject& area);
  std::size_t site_of(const MemoryAccess& access);
  void log(const MemoryAccess& access, Write write);
  void settle(const Pending& store);

  const Job& job_;
  std::span<const instrumentation::WatchedVariable> variables_;
  WriteFilter filter_;
  std::vector<Write> writes_;
  std::size_t offered_ = 0;
  std::vector<Pending> pending_;
  /// By MemoryObject::identity.
  std::map<Address, std::optional<MemoryId>> memories_;
  /// By code address and route.
  std::map<std::pair<CodeAddress, std::uint64_t>, std::size_t> sites_;
  std::vector<RawAccess> sightings_;
};

}  // namespace warpdiff::detail
