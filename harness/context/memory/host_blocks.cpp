#include "harness/context/memory/host_blocks.hpp"

#include <pthread.h>

#include <map>
#include <mutex>

#include "emu/engine/mapping.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The word before a block, where glibc keeps its size, without the flags in its low bits.
__attribute__((no_sanitize("address", "thread"))) std::uint64_t size_word(Address start) {
  constexpr std::size_t page = 4096;
  constexpr int flag_bits = 3;
  return start % page == 0
             ? 0
             : *reinterpret_cast<const std::uint64_t*>(pointer_at(start - 8)) >> flag_bits;
}

struct HostBlock {
  std::size_t bytes = 0;
  /// A library may free the block unseen, and get its memory again. This then has changed.
  std::uint64_t size_word = 0;
};

struct HostBlocks {
  /// Never destroyed, since static destructors free memory too.
  static HostBlocks& instance() {
    static HostBlocks& blocks = *[] {
      const auto unlock = [] { instance().mutex.unlock(); };
      pthread_atfork([] { instance().mutex.lock(); }, unlock, unlock);
      return new HostBlocks;
    }();
    return blocks;
  }

  std::mutex mutex;
  std::map<Address, HostBlock> by_start;
};

/// Set while this thread changes the table, whose own nodes may come from the program's allocator.
thread_local bool is_busy = false;

void change(auto edit) {
  if (!is_busy) {
    is_busy = true;
    HostBlocks& blocks = HostBlocks::instance();
    const std::scoped_lock lock(blocks.mutex);
    edit(blocks.by_start);
    is_busy = false;
  }
}

}  // namespace

void* note_host_block(void* memory, std::size_t bytes) {
  const Address start = address_of(memory);
  if (start != 0 && bytes != 0) {
    change([&](auto& blocks) {
      auto first = blocks.lower_bound(start);
      if (first != blocks.begin() &&
          std::prev(first)->first + std::prev(first)->second.bytes > start) {
        --first;
      }
      blocks.emplace_hint(blocks.erase(first, blocks.lower_bound(start + bytes)), start,
                          HostBlock{bytes, size_word(start)});
    });
  }
  return memory;
}

void forget_host_block(const void* memory) {
  change([&](auto& blocks) { blocks.erase(address_of(memory)); });
}

std::optional<AddressRange> host_block_at(Address address) {
  std::optional<AddressRange> found;
  change([&](const auto& blocks) {
    if (const auto after = blocks.upper_bound(address); after != blocks.begin()) {
      const auto& [start, block] = *std::prev(after);
      if (address - start < block.bytes && emu::is_mapped(start) &&
          size_word(start) == block.size_word) {
        found = {start, block.bytes};
      }
    }
  });
  return found;
}

}  // namespace warpdiff::detail::harness
