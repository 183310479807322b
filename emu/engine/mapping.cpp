#include "emu/engine/mapping.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include <warpdiff/error.hpp>

#include "emu/engine/thread.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr int lazy_flags = MAP_ANONYMOUS | MAP_NORESERVE;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
constexpr std::size_t least_kept_bytes = huge_page_bytes / 2;
constexpr std::size_t most_kept_bytes = std::size_t{256} << 20;

[[noreturn]] void throw_no_memory(const char* purpose, std::size_t size) {
  throw Error(fmt::format("warpdiff: cannot map {} bytes for {}: {} (is `ulimit -v` set?)", size,
                          purpose, std::generic_category().message(errno)));
}

void reserve_device_addresses() {
  [[maybe_unused]] static const bool reserved = [] {
    void* wanted = pointer_at(address_space::base);
    if (mmap(wanted, address_space::size, PROT_NONE, lazy_flags | MAP_PRIVATE | MAP_FIXED_NOREPLACE,
             -1, 0) != wanted) {
      throw Error(fmt::format(
          "warpdiff: cannot reserve the device address space at {:#x}: {}; `ulimit -v`, Valgrind "
          "and ThreadSanitizer all prevent that",
          address_space::base, std::generic_category().message(errno)));
    }
    return true;
  }();
}

AddressRange map(Address address, std::size_t size, int flags) {
  if (size == 0) {
    return {};
  }
  void* mapped = mmap(pointer_at(address), size, PROT_READ | PROT_WRITE, lazy_flags | flags, -1, 0);
  if (mapped == MAP_FAILED) {
    throw_no_memory("the emulator", size);
  }
  if (size >= huge_page_bytes) {
    madvise(mapped, size, MADV_NOHUGEPAGE);  // Some systems would give 2 MiB for each touch.
  }
  return {address_of(mapped), size};
}

void unmap(AddressRange range) {
  munmap(pointer_at(range.begin), range.size);
}

std::size_t in_huge_pages(std::size_t size) {
  return round_up(size, huge_page_bytes);
}

/// Returns 0 if there is no memory.
Address map_huge_pages(std::size_t size) {
  void* mapped = mmap(nullptr, size + huge_page_bytes, PROT_READ | PROT_WRITE,
                      lazy_flags | MAP_PRIVATE, -1, 0);
  if (mapped == MAP_FAILED) {
    return 0;
  }
  const Address begin = in_huge_pages(address_of(mapped));
  const std::size_t before = begin - address_of(mapped);
  unmap({address_of(mapped), before});
  unmap({begin + size, huge_page_bytes - before});
  madvise(pointer_at(begin), size, MADV_HUGEPAGE);
  return begin;
}

bool move_pages(AddressRange pages, Address to) {
  return mremap(pointer_at(pages.begin), pages.size, pages.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                pointer_at(to)) != MAP_FAILED;
}

/// Huge pages that earlier runs used, kept for reuse. They are all released as soon as a request
/// fits none of them, so they never raise the process's peak memory.
class KeptPages {
 public:
  static KeptPages& instance() {
    static auto& kept = *new KeptPages;
    return kept;
  }

  AddressRange take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (const auto node = by_size_.extract(size)) {
      bytes_ -= size;
      return {node.mapped(), size};
    }
    for (const auto& [other_size, begin] : std::exchange(by_size_, {})) {
      unmap({begin, other_size});
    }
    bytes_ = 0;
    const Address begin = map_huge_pages(size);
    if (begin == 0) {
      throw_no_memory("the emulator", size);
    }
    return {begin, size};
  }

  void keep(AddressRange pages) {
    const std::scoped_lock lock(mutex_);
    if (bytes_ + pages.size > most_kept_bytes) {
      unmap(pages);
      return;
    }
    bytes_ += pages.size;
    by_size_.emplace(pages.size, pages.begin);
  }

 private:
  std::multimap<std::size_t, Address> by_size_;
  std::size_t bytes_ = 0;
  std::mutex mutex_;
};

}  // namespace

Mapping::Mapping(std::size_t size) : range_(map(0, size, MAP_PRIVATE)) {}

Mapping Mapping::at_free_addresses(AddressRange range) {
  Mapping mapping;
  mapping.range_ = map(range.begin, range.size, MAP_PRIVATE | MAP_FIXED_NOREPLACE);
  return mapping;
}

Mapping::Mapping(Address address, std::size_t size, Sharing sharing) {
  reserve_device_addresses();
  range_ = map(address, size, MAP_FIXED | (sharing == Sharing::none ? MAP_PRIVATE : MAP_SHARED));
}

Mapping::Mapping(Mapping&& other) noexcept
    : range_(std::exchange(other.range_, {})), pages_(std::exchange(other.pages_, {})) {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(range_, other.range_);
  std::swap(pages_, other.pages_);
  return *this;
}

Mapping::~Mapping() {
  const bool is_kept = pages_.size != 0;
  const AddressRange whole = is_kept ? pages_ : range_;
  if (whole.size == 0) {
    return;
  }
  if (!address_space::contains(whole.begin)) {
    if (is_kept) {
      KeptPages::instance().keep(whole);
    } else {
      unmap(whole);
    }
    return;
  }
  if (const Address elsewhere = is_kept ? map_huge_pages(whole.size) : 0) {
    move_pages(whole, elsewhere);  // If this fails, new pages are kept instead.
    KeptPages::instance().keep({elsewhere, whole.size});
  }
  // If this fails the memory stays mapped, which only wastes it.
  static_cast<void>(mmap(pointer_at(whole.begin), whole.size, PROT_NONE,
                         lazy_flags | MAP_PRIVATE | MAP_FIXED, -1, 0));
}

Mapping Mapping::move_aside() {
  // With the same offset in a huge page, Linux moves whole page tables.
  const std::size_t within = range_.begin % huge_page_bytes;
  const std::size_t size = in_huge_pages(within + range_.size);
  const Address room = map_huge_pages(size);
  if (room == 0) {
    return {};
  }
  Mapping moved = move_back(room + within);
  const Address end = room + within + round_up(moved.range_.size, page_bytes);
  unmap({room, within});
  unmap({end, room + size - end});
  return moved;
}

Mapping Mapping::move_back(Address address) {
  Mapping moved;
  if (move_pages(range_, address)) {
    moved.range_ = {address, range_.size};
    // Device addresses are reserved again. Any others are free, and may already be in use.
    range_ = address_space::contains(range_.begin) ? range_ : AddressRange();
    *this = Mapping();
  }
  return moved;
}

Mapping Mapping::dense(std::size_t size) {
  if (size < least_kept_bytes) {
    return Mapping(size);
  }
  Mapping mapping;
  mapping.pages_ = KeptPages::instance().take(in_huge_pages(size));
  mapping.range_ = {mapping.pages_.begin, size};
  return mapping;
}

Mapping Mapping::dense(Address address, std::size_t size) {
  if (size < least_kept_bytes) {
    return {address, size, Sharing::none};
  }
  reserve_device_addresses();
  const Address start = address - address % huge_page_bytes;
  Mapping mapping = dense(address + size - start);
  if (!move_pages(mapping.pages_, start)) {
    return {address, size, Sharing::none};
  }
  mapping.pages_.begin = start;
  mapping.range_ = {address, size};
  return mapping;
}

AddressRange reserve_addresses(std::size_t size) {
  void* reserved = mmap(nullptr, size, PROT_NONE, lazy_flags | MAP_PRIVATE, -1, 0);
  if (reserved == MAP_FAILED) {
    throw_no_memory("shared memory's address space", size);
  }
  madvise(reserved, size, MADV_NOHUGEPAGE);
  return {address_of(reserved), size};
}

void make_accessible(AddressRange range) {
  if (mprotect(pointer_at(range.begin), range.size, PROT_READ | PROT_WRITE) != 0) {
    throw_no_memory("shared memory", range.size);
  }
}

bool is_mapped(Address address) {
  unsigned char resident = 0;
  return mincore(pointer_at(address - address % page_bytes), 1, &resident) == 0;
}

}  // namespace warpdiff::detail::emu
