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

StackPool& StackPools::for_this_thread(std::size_t stack_bytes) {
  const std::scoped_lock lock(mutex_);
  StackPool& pool = pools_.try_emplace(std::this_thread::get_id(), stack_bytes).first->second;
  if (pool.stack_bytes() != stack_bytes) {
    pool = StackPool(stack_bytes);
  }
  return pool;
}

[[gnu::noinline]] void StackPool::add_slab() {
  const std::size_t stride = stack_bytes_ + page_bytes;
  const Address slab = slabs_.emplace_back(stacks_per_slab * stride).range().begin;
  free_.resize(slabs_.size() * stacks_per_slab);
  for (std::size_t index = 0; index < stacks_per_slab; ++index) {
    const std::size_t stagger = index * 7 % stacks_per_slab * stagger_bytes;
    give_back({slab + index * stride, stack_bytes_ - stagger});
  }
}

void StackPool::trim() {
  if (free_.size() > most_warm_stacks) {
    free_ = {};
    free_count_ = 0;
    slabs_.clear();
  }
}

bool StackPool::contains(Address address) const {
  return std::ranges::any_of(slabs_,
                             [&](const Mapping& slab) { return slab.range().contains(address); });
}

}  // namespace warpdiff::detail::emu
