#include "harness/explain/gpu/write_probe.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "emu/engine/mapping.hpp"
#include "emu/engine/shared_memory.hpp"
#include "harness/explain/gpu/stopped_threads.hpp"

namespace warpdiff::detail {
namespace {

/// More than the GPU's log holds, since g++ merges fewer stores than nvcc does.
constexpr std::size_t most_emulated_writes = std::size_t{1} << 20;
/// A library function may announce a few stores before it makes the first.
constexpr std::size_t most_pending_stores = 4;

WriteForm form_of(const MemoryAccess& access) {
  if (access.operation != Operation::atomic) {
    return WriteForm::store;
  }
  if (access.form.kind == AtomicKind::compare_exchange) {
    return WriteForm::swap;
  }
  return access.form.kind == AtomicKind::update ? WriteForm::sum : WriteForm::update;
}

bool is_same_variable(const instrumentation::WatchedVariable& variable,
                      const MemoryObject& object) {
  if (variable.space != instrumentation::StateSpace::shared) {
    return false;
  }
  return object.identity == SharedMemory::dynamic_identity
             ? variable.size == 0
             : variable.size == object.size && bare_name(variable) == object.name;
}

}  // namespace

std::optional<MemoryId> WriteProbe::identify(const MemoryObject& object) const {
  if (object.space == Space::shared) {
    const auto is_it = [&](const auto& variable) { return is_same_variable(variable, object); };
    const auto found = std::ranges::find_if(variables_, is_it);
    if (found == variables_.end() ||
        (found->size != 0 && std::ranges::count_if(variables_, is_it) > 1)) {
      return std::nullopt;
    }
    return MemoryId{true, static_cast<std::size_t>(found - variables_.begin())};
  }
  for (std::size_t index = 0; index < job_.regions.size(); ++index) {
    const Region& region = job_.regions[index];
    if (region.variable != nullptr ? object.space == Space::variable && object.name == region.name
                                   : object.begin == region.address) {
      return MemoryId{.index = index};
    }
  }
  return std::nullopt;
}

std::optional<MemoryId> WriteProbe::memory_of(const MemoryObject& object) {
  const auto [entry, is_new] = memories_.try_emplace(object.identity);
  if (is_new) {
    entry->second = identify(object);
  }
  return entry->second;
}

std::size_t WriteProbe::site_of(const MemoryAccess& access) {
  const auto [entry, is_new] =
      sites_.try_emplace({access.site, access.thread.call_path}, sightings_.size());
  if (is_new) {
    sightings_.push_back(raw_access(access));
  }
  return entry->second;
}

void WriteProbe::on_access(const MemoryAccess& access) {
  const bool is_swap =
      access.operation == Operation::atomic && access.form.kind == AtomicKind::compare_exchange;
  if (!access.writes() && !is_swap) {
    return;
  }
  const Address start = access.object.begin + access.offset;
  const bool is_crowded = pending_.size() >= most_pending_stores;
  std::erase_if(pending_, [&](const Pending& store) {
    const bool is_due = (is_crowded && store.index + 1 < writes_.size()) ||
                        store.bytes.contains(start) ||
                        AddressRange{start, access.size}.contains(store.bytes.begin);
    if (is_due) {
      settle(store);
    }
    return is_due;
  });

  const std::optional<MemoryId> memory = memory_of(access.object);
  const Thread& thread = access.thread;
  for (std::size_t done = 0; memory && done < access.size; done += Write::most_bytes) {
    const std::size_t size = std::min(access.size - done, Write::most_bytes);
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

void WriteProbe::log(const MemoryAccess& access, Write write) {
  if (!filter_.admits(write) || ++offered_ > most_emulated_writes) {
    return;
  }
  write.site = site_of(access);
  if (write.form == WriteForm::store) {
    pending_.push_back({writes_.size(), {access.object.begin + write.offset, write.size}});
  } else {
    std::memcpy(write.value.data(), &access.operand, sizeof access.operand);
  }
  writes_.push_back(write);
}

void WriteProbe::settle(const Pending& store) {
  std::memcpy(writes_[store.index].value.data(), pointer_at(store.bytes.begin), store.bytes.size);
}

void WriteProbe::on_pause(const Thread& /*thread*/) {
  for (const Pending& store : pending_) {
    settle(store);
  }
  pending_.clear();
}

WriteTrace WriteProbe::take_trace() {
  if (offered_ > most_emulated_writes) {
    return {.is_whole = false};
  }
  return {.writes = std::move(writes_)};
}

}  // namespace warpdiff::detail
