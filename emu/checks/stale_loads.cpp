// Finds a load through the read-only cache of memory that the launch has written. That cache is not
// kept coherent, so the load may give the old value, whatever barriers lie between the two.

#include <algorithm>
#include <map>
#include <optional>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail::emu {
namespace {

/// Finds the first non-coherent load of a byte that has been written.
class StaleLoadSearch final : public AccessObserver {
 public:
  struct Found {
    RawAccess load;
    Address address;
  };

  void on_access(const MemoryAccess& access) override {
    if (found || access.object.space == Space::shared ||
        !(access.writes() || access.is_non_coherent)) {
      return;
    }
    IndexSet& written = written_[access.object.identity];
    for (std::size_t offset = access.offset; offset < access.offset + access.size; ++offset) {
      if (access.writes()) {
        written.insert(offset);
      } else if (!found && written.contains(offset)) {
        found = {raw_access(access, offset), access.object.begin + offset};
      }
    }
  }

  std::optional<Found> found;

 private:
  std::map<Address, IndexSet> written_;
};

/// Finds the first write of one byte.
class WriterSearch final : public AccessObserver {
 public:
  explicit WriterSearch(Address address) : address_(address) {}

  void on_access(const MemoryAccess& access) override {
    const std::size_t offset = address_ - access.object.begin;
    if (!found && access.writes() && offset - access.offset < access.size) {
      found = raw_access(access, offset);
    }
  }

  std::optional<RawAccess> found;

 private:
  Address address_;
};

}  // namespace

std::optional<Diagnostic> check_stale_loads(const Job& job, const Executor& executor,
                                            const Behaviour& behaviour, const Memory& result,
                                            const WatchedRun& run) {
  bool has_candidate = false;
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    const Region& region = job.regions[index];
    const Address address =
        region.variable != nullptr ? executor.address_of(*region.variable) : region.address;
    has_candidate |= std::ranges::binary_search(behaviour.loaded_non_coherently, address) &&
                     result[index] != region.bytes;
  }
  StaleLoadSearch loads;
  if (has_candidate) {
    run(job, loads);
  }
  if (!loads.found) {
    return std::nullopt;
  }
  WriterSearch writer(loads.found->address);
  run(job, writer);
  const Access load = resolve(loads.found->load, job, executor);
  Diagnostic finding{.kind = Kind::restrict_alias,
                     .fact = fact::StaleLoad{{load.memory, false, load.element}},
                     .accesses = {load}};
  if (writer.found) {
    finding.accesses.insert(finding.accesses.begin(), resolve(*writer.found, job, executor));
  }
  return finding;
}

}  // namespace warpdiff::detail::emu
