#include "emu/engine/shared_memory.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::emu {
namespace {

constexpr std::uint64_t arena_margin = std::uint64_t{128} << 30;
constexpr std::uint64_t most_arenas = 16384;
/// A worker cycles through this many arenas, so that consecutive blocks use different addresses.
constexpr std::size_t least_free_arenas = 7;

class ArenaPool {
 public:
  static ArenaPool& instance() {
    static auto& pool = *new ArenaPool;
    return pool;
  }

  Address take() {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) {
      return open();
    }
    const Address arena = free_.back();
    free_.pop_back();
    return arena;
  }

  void give_back(const std::deque<Address>& arenas) {
    const std::scoped_lock lock(mutex_);
    free_.insert(free_.end(), arenas.begin(), arenas.end());
  }

  [[nodiscard]] AddressRange reserved() const { return reserved_; }
  [[nodiscard]] AddressRange opened() const {
    return {reserved_.begin + arena_margin, opened_bytes_};
  }

 private:
  Address open() {
    if (opened_bytes_ == most_arenas * arena_bytes) {
      throw Error("warpdiff: too many blocks are resident at once");
    }
    const Address arena = opened().begin + opened_bytes_;
    make_accessible({arena, arena_bytes});
    opened_bytes_ += arena_bytes;
    return arena;
  }

  AddressRange reserved_ = reserve_addresses(most_arenas * arena_bytes + 2 * arena_margin);
  std::atomic<std::uint64_t> opened_bytes_ = 0;
  std::vector<Address> free_;
  std::mutex mutex_;
};

constexpr std::uint64_t slot_bytes = std::uint64_t{1} << SharedMemory::slot_shift;
static_assert(slot_bytes * SharedMemory::slot_count == arena_bytes);
/// This limit exceeds any GPU's shared memory for a block.
constexpr std::uint64_t most_variable_bytes = slot_bytes / 4;

/// Variables start mid-slot, staggered so that they do not compete for the same cache sets.
constexpr std::uint64_t start_in_slot(std::size_t slot) {
  return slot_bytes / 2 + slot % 4 * 1024;
}

}  // namespace

ArenaCache::~ArenaCache() {
  if (!free_.empty()) {
    ArenaPool::instance().give_back(free_);
  }
}

Address ArenaCache::take() {
  if (free_.size() < least_free_arenas) {
    return ArenaPool::instance().take();
  }
  const Address arena = free_.front();
  free_.pop_front();
  return arena;
}

SharedMemory::SharedMemory(std::size_t dynamic_bytes, const UndefinedFill& fill,
                           FilterMode filter_mode, ArenaCache& arenas)
    : dynamic_bytes_(dynamic_bytes), fill_(fill), filter_mode_(filter_mode), arenas_(arenas) {
  variables_.reserve(slot_count);
}

SharedMemory::~SharedMemory() {
  if (arena_ != 0) {
    arenas_.give_back(arena_);
  }
}

void SharedMemory::start_block() {
  if (used_ != 0) {
    arenas_.give_back(std::exchange(arena_, 0));
  }
  if (arena_ == 0) {
    arena_ = arenas_.take();
  }
  window_ = arena_;
  slots_ = used_ = 0;
}

void SharedMemory::pack(Address window, Address start, std::span<const PackedVariable> variables) {
  window_ = window;
  for (const auto& [declaration, offset] : variables) {
    add_at(start + offset, *declaration);
  }
}

const MemoryObject* SharedMemory::packed_variable_near(Address address) const {
  const auto distance = [&](const Storage& variable) {
    const MemoryObject& object = variable.object;
    return address < object.begin ? object.begin - address
                                  : address + 1 - std::min(address + 1, object.begin + object.size);
  };
  const auto packed = std::span(variables_).subspan(slots_, used_ - slots_);
  return packed.empty() ? nullptr : &std::ranges::min_element(packed, {}, distance)->object;
}

const MemoryObject* SharedMemory::add(const SharedDeclaration& declaration) {
  if (slots_ != used_) {
    return nullptr;
  }
  const MemoryObject* object =
      add_at(arena_ + used_ * slot_bytes + start_in_slot(used_), declaration);
  slots_ = used_;
  return object;
}

const MemoryObject* SharedMemory::add_at(Address begin, const SharedDeclaration& declaration) {
  const std::size_t size = declaration.bytes == 0 ? dynamic_bytes_ : declaration.bytes;
  if (used_ == slot_count || size > most_variable_bytes) {
    return nullptr;
  }
  Storage& storage = used_ < variables_.size() ? variables_[used_] : variables_.emplace_back();
  MemoryObject& object = storage.object;
  object = {.begin = begin,
            .size = size,
            .granule_shift = granule_shift_for(declaration.element_bytes),
            .space = Space::shared,
            .identity = identity_of(declaration),
            .name = declaration.name,
            .element_bytes = declaration.element_bytes};
  if (declaration.is_checked) {
    storage.defined.assign(size, 0);
    object.defined = storage.defined.data();
    object.filter_mode = filter_mode_;
  }
  if (object.filter_mode == FilterMode::by_warps) {
    storage.warp_cells.assign(object.cell_count(), {});
    object.warp_cells = storage.warp_cells.data();
  } else if (object.filter_mode == FilterMode::all) {
    storage.cells.resize(object.cell_count());
    std::memset(storage.cells.data(), 0, storage.cells.size() * sizeof(std::uint64_t));
    object.cells = storage.cells.data();
    object.fast_path_words = object.granule_shift == word_shift ? size / word_size : 0;
  }
  std::memset(pointer_at(object.begin), fill_.byte_for(object.name), size);
  ++used_;
  return &object;
}

std::optional<Fault> SharedMemory::stray_access_fault(const Attempt& attempt) const {
  const Address address = attempt.address;
  const ArenaPool& arenas = ArenaPool::instance();
  if (!arenas.reserved().contains(address)) {
    return std::nullopt;
  }
  const bool in_own_arena = address - arena_ < arena_bytes;
  const bool where_variables_lie =
      (address - arena_) % slot_bytes - slot_bytes / 2 < most_variable_bytes;
  if (used_ == 0 || (arenas.opened().contains(address) && !in_own_arena && where_variables_lie)) {
    return fault::BadPointer{attempt, fact::InvalidPointer::Is::other_blocks_shared};
  }
  // An unsigned index that went below zero lands a multiple of 4 GiB away from its variable.
  const auto wrapped = static_cast<std::uint32_t>(address - arena_);
  const std::size_t slot = std::min<std::size_t>(wrapped >> slot_shift, used_ - 1);
  return fault::OutsideObject{attempt, &variables_[slot].object};
}

}  // namespace warpdiff::detail::emu
