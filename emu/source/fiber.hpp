#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "emu/engine/mapping.hpp"

namespace warpdiff::detail::emu {

/// What a suspended fiber has at the top of its stack.
struct SavedRegisters {
  std::uint64_t r15, r14, r13, r12, rbx, rbp;
  Address resume_at;
};
/// Points to the SavedRegisters of a suspended fiber.
using FiberContext = void*;

/// A context that will call `entry`, which must never return.
inline FiberContext make_context(AddressRange stack, void (*entry)()) {
  // A debugger stops unwinding at a return address of 0.
  const Address return_address = stack.begin + stack.size - sizeof(Address);
  *pointer_at<Address>(return_address) = 0;
  SavedRegisters* registers = pointer_at<SavedRegisters>(return_address) - 1;
  *registers = {.resume_at = reinterpret_cast<Address>(entry)};
  return registers;
}

/// Suspends the caller in `save` and resumes `next`, whose own call of this then returns `value`.
/// Unlike Boost.Context, it does not save the floating-point state, which would be slow.
[[gnu::visibility("hidden")]] std::uint64_t switch_context(FiberContext* save, FiberContext next,
                                                           std::uint64_t value) noexcept
    __asm__("warpdiff_switch_context");

/// One byte of shadow memory describes this many bytes of a stack.
inline constexpr std::size_t stack_granule = 8;

inline Address stack_shadow_of(Address address) {
  return address / stack_granule + stack_shadow_offset;
}

/// Stacks of one size. They come in slabs and have no guard pages, because Linux allows a process
/// only about 65,000 mappings; the hook at each function's entry checks for room instead.
class StackPool {
 public:
  /// `has_shadow` gives each stack the shadow memory that a BuildMode::locals build needs.
  StackPool(std::size_t stack_bytes, bool has_shadow)
      : stack_bytes_(stack_bytes), has_shadow_(has_shadow) {}

  [[nodiscard]] std::size_t stack_bytes() const { return stack_bytes_; }
  AddressRange take() {
    if (free_count_ == 0) [[unlikely]] {
      add_slab();
    }
    return free_[--free_count_];
  }

  void give_back(AddressRange stack) { free_[free_count_++] = stack; }
  /// Frees the stacks if there are many of them, or if a thread that did not return may have left
  /// red zones in their shadow memory. None may be in use.
  void trim(bool all_returned);
  [[nodiscard]] bool contains(Address address) const;

 private:
  void add_slab();

  std::size_t stack_bytes_;
  bool has_shadow_;
  /// Declared first so that assignment unmaps them first. Another pool may get a slab's addresses.
  std::vector<Mapping> shadows_;
  std::vector<Mapping> slabs_;
  /// The first `free_count_` entries are the free stacks. The vector has room for all stacks.
  std::vector<AddressRange> free_;
  std::size_t free_count_ = 0;
};

/// A pool for each system thread. Its owner keeps it between launches, so that stacks stay warm.
class StackPools {
 public:
  StackPool& for_this_thread(std::size_t stack_bytes, bool has_shadow);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::thread::id, bool>, StackPool> pools_;
};

}  // namespace warpdiff::detail::emu
