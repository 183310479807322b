#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <utility>

#include "emu/checks/collector.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/mapping.hpp"
#include "emu/engine/shared_memory.hpp"
#include "harness/explain/explain.hpp"
#include "harness/pipeline/instrumented_kernels.hpp"

namespace warpdiff::detail::harness {
namespace {

/// This is more than the GPU's log holds, since g++ merges fewer stores than nvcc does.
constexpr std::size_t most_emulated_writes = std::size_t{1} << 20;
/// A library function may report a few stores to the observer before it makes the first of them.
constexpr std::size_t most_pending_stores = 4;

device::WriteForm form_of(const emu::MemoryAccess& access) {
  if (access.operation != Operation::atomic) {
    return device::WriteForm::store;
  }
  if (access.form.kind == AtomicKind::compare_exchange) {
    return device::WriteForm::swap;
  }
  return access.form.kind == AtomicKind::update ? device::WriteForm::sum
                                                : device::WriteForm::update;
}

bool is_same_variable(const device::instrumentation::WatchedVariable& variable,
                      const emu::MemoryObject& object) {
  if (variable.space != device::instrumentation::StateSpace::shared) {
    return false;
  }
  return object.identity == emu::SharedMemory::dynamic_identity
             ? variable.size == 0
             : variable.size == object.size && bare_name(variable) == object.name;
}

/// Logs the emulator's writes in the same form as the instrumented kernel logs the GPU's. The run
/// must have a single worker.
class WriteLogger final : public emu::Observer {
 public:
  WriteLogger(const Job& job, const device::WriteFilter& filter)
      : job_(job), variables_(instrumented_kernel(job).code().variables), filter_(filter) {}

  [[nodiscard]] bool watches_accesses() const override { return true; }
  void on_access(const emu::MemoryAccess& access) override {
    if (!access.writes() && form_of(access) != device::WriteForm::swap) {
      return;
    }
    const Address start = access.object.begin + access.offset;
    const bool is_crowded = pending_.size() >= most_pending_stores;
    std::erase_if(pending_, [&](const Pending& store) {
      const bool is_due = (is_crowded && store.index + 1 < writes_.size()) ||
                          store.bytes.contains(start) ||
                          AddressRange{start, access.size}.contains(store.bytes.begin);
      if (is_due) {
        read_value(store);
      }
      return is_due;
    });

    const std::optional<device::MemoryId> memory = memory_of(access.object);
    const emu::Thread& thread = access.thread;
    for (std::size_t done = 0; memory && done < access.size; done += device::Write::most_bytes) {
      const std::size_t size = std::min(access.size - done, device::Write::most_bytes);
      const std::size_t lane = std::min(access.object.element_bytes, sizeof(std::uint64_t));
      log(access, {.thread = {thread.block->id(), thread.rank},
                   .memory = *memory,
                   .offset = access.offset + done,
                   .size = size,
                   .lane_bytes = lane > 1 ? std::gcd(size, lane) : std::gcd(size, sizeof(float)),
                   .form = form_of(access),
                   .barriers = thread.block->phase()});
    }
  }

  void on_pause(const emu::Thread& /*thread*/) override {
    for (const Pending& store : pending_) {
      read_value(store);
    }
    pending_.clear();
  }

  [[nodiscard]] device::WriteTrace take_trace() {
    if (offered_ > most_emulated_writes) {
      return {.is_whole = false};
    }
    return {.writes = std::move(writes_)};
  }

  /// The access behind a Write::site of this log.
  [[nodiscard]] const emu::RawAccess& access_at(std::size_t site) const {
    return accesses_.at(site);
  }

 private:
  /// A store whose value has not been read yet. An observer hears of a store before the store
  /// happens.
  struct Pending {
    std::size_t index = 0;
    AddressRange bytes;
  };

  /// A shared variable has an id only if the instrumented kernel has exactly that variable too.
  [[nodiscard]] std::optional<device::MemoryId> identify(const emu::MemoryObject& object) const {
    if (object.space == emu::Space::shared) {
      const auto is_it = [&](const auto& variable) { return is_same_variable(variable, object); };
      const auto found = std::ranges::find_if(variables_, is_it);
      if (found == variables_.end() ||
          (found->size != 0 && std::ranges::count_if(variables_, is_it) > 1)) {
        return std::nullopt;
      }
      return device::MemoryId{true, static_cast<std::size_t>(found - variables_.begin())};
    }
    for (std::size_t index = 0; index < job_.regions.size(); ++index) {
      const Region& region = job_.regions[index];
      if (region.variable != nullptr
              ? object.space == emu::Space::variable && object.name == region.name
              : object.begin == region.address) {
        return device::MemoryId{.index = index};
      }
    }
    return std::nullopt;
  }

  std::optional<device::MemoryId> memory_of(const emu::MemoryObject& object) {
    const auto [entry, is_new] = memories_.try_emplace(object.identity);
    if (is_new) {
      entry->second = identify(object);
    }
    return entry->second;
  }

  std::size_t site_of(const emu::MemoryAccess& access) {
    const auto [entry, is_new] =
        sites_.try_emplace({access.site, access.thread.call_path}, accesses_.size());
    if (is_new) {
      accesses_.push_back(emu::raw_access(access));
    }
    return entry->second;
  }

  void log(const emu::MemoryAccess& access, device::Write write) {
    if (!filter_.admits(write) || ++offered_ > most_emulated_writes) {
      return;
    }
    write.site = site_of(access);
    if (write.form == device::WriteForm::store) {
      pending_.push_back({writes_.size(), {access.object.begin + write.offset, write.size}});
    } else {
      std::memcpy(write.value.data(), &access.operand, sizeof access.operand);
    }
    writes_.push_back(write);
  }

  void read_value(const Pending& store) {
    std::memcpy(writes_[store.index].value.data(), pointer_at(store.bytes.begin), store.bytes.size);
  }

  const Job& job_;
  std::span<const device::instrumentation::WatchedVariable> variables_;
  device::WriteFilter filter_;
  std::vector<device::Write> writes_;
  std::size_t offered_ = 0;
  std::vector<Pending> pending_;
  /// The MemoryId of each MemoryObject::identity seen so far.
  std::map<Address, std::optional<device::MemoryId>> memories_;
  /// The site number for each code address and call path.
  std::map<std::pair<emu::CodeAddress, std::uint64_t>, std::size_t> sites_;
  std::vector<emu::RawAccess> accesses_;
};

}  // namespace

device::WriteTrace log_emulated_writes(const Runs& runs, const device::WriteFilter& filter,
                                       emu::Variation variation) {
  WriteLogger logger(runs.job, filter);
  variation.observer = &logger;
  return runs.emulator->try_with(variation).run.finished ? logger.take_trace()
                                                         : device::WriteTrace{.is_whole = false};
}

std::optional<Access> emulated_write_at(const Runs& runs,
                                        const device::DivergentWrite& divergence) {
  if (!divergence.emulated_ordinal) {
    return std::nullopt;
  }
  const device::GpuThread& thread = divergence.write.thread;
  WriteLogger logger(runs.job, {.block = thread.block, .thread = thread.thread});
  static_cast<void>(runs.emulator->try_with({.observer = &logger}));
  const std::vector<device::Write> writes = logger.take_trace().writes;
  const std::uint64_t ordinal = *divergence.emulated_ordinal;
  if (ordinal >= writes.size() || writes[ordinal].memory != divergence.write.memory) {
    return std::nullopt;
  }
  return runs.emulator->resolve(logger.access_at(writes[ordinal].site));
}

}  // namespace warpdiff::detail::harness
