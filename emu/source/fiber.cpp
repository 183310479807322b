#include "emu/source/fiber.hpp"

#include <algorithm>

// The switch ends with a jump, which the processor predicts from history. It would predict a `ret`
// from the suspended thread's calls, but the next thread seldom waits at the same place.
__asm__(R"(
  .pushsection .text
  .p2align 6
  .globl warpdiff_switch_context
  .hidden warpdiff_switch_context
  .type warpdiff_switch_context, @function
warpdiff_switch_context:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  mov %rdx, %rax
  pop %rcx
  jmp *%rcx
  .size warpdiff_switch_context, . - warpdiff_switch_context
  .popsection
)");

namespace warpdiff::detail::emu {
namespace {

constexpr std::size_t stacks_per_slab = 64;
constexpr std::size_t most_warm_stacks = 2048;
/// Stacks lie an odd number of pages apart, and end at different offsets in their pages. Otherwise
/// they would all compete for the same sets of the TLB and the cache.
constexpr std::size_t stagger_bytes = 64;

}  // namespace

StackPool& StackPools::for_this_thread(std::size_t stack_bytes, bool has_shadow) {
  const std::scoped_lock lock(mutex_);
  StackPool& pool =
      pools_.try_emplace({std::this_thread::get_id(), has_shadow}, stack_bytes, has_shadow)
          .first->second;
  if (pool.stack_bytes() != stack_bytes) {
    pool = StackPool(stack_bytes, has_shadow);
  }
  return pool;
}

[[gnu::noinline]] void StackPool::add_slab() {
  // With this alignment, no two slabs share a page of shadow memory.
  constexpr std::size_t alignment = stack_granule * page_bytes;
  const std::size_t stride = stack_bytes_ + page_bytes;
  const std::size_t bytes = stacks_per_slab * stride;
  const Address slab = (slabs_.emplace_back(bytes + alignment).range().begin + alignment - 1) /
                       alignment * alignment;
  if (has_shadow_) {
    shadows_.push_back(Mapping::at_free_addresses({stack_shadow_of(slab), bytes / stack_granule}));
  }
  free_.resize(slabs_.size() * stacks_per_slab);
  for (std::size_t index = 0; index < stacks_per_slab; ++index) {
    const std::size_t stagger = index * 7 % stacks_per_slab * stagger_bytes;
    give_back({slab + index * stride, stack_bytes_ - stagger});
  }
}

void StackPool::trim(bool all_returned) {
  if (free_.size() > most_warm_stacks || (has_shadow_ && !all_returned)) {
    *this = StackPool(stack_bytes_, has_shadow_);
  }
}

bool StackPool::contains(Address address) const {
  return std::ranges::any_of(slabs_,
                             [&](const Mapping& slab) { return slab.range().contains(address); });
}

}  // namespace warpdiff::detail::emu
