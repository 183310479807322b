#pragma once

#include <cstdint>

#include "emu/engine/block.hpp"

namespace warpdiff::detail {

/// Call before an atomic operation or a volatile read. A thread that keeps asking the same
/// question, and getting the same answer, gives way.
[[gnu::always_inline]] inline void poll(Thread& thread, CodeAddress site, std::uint64_t question,
                                        std::uint64_t answer) {
  constexpr std::uint32_t repeats_per_spin = 4;
  constexpr std::uint64_t odd_factor = 0x9e3779b97f4a7c15;
  SpinState& spin = thread.spin;
  thread.needs_full_reset = true;
  const Worker& worker = thread.block->worker();
  const auto accesses = [&] { return static_cast<std::uint32_t>(worker.accesses); };
  const auto digest =
      static_cast<std::uint32_t>(((answer + site) * odd_factor ^ question) * odd_factor >> 32);
  const auto [newest, second, third, oldest] = spin.polls;
  if (digest != newest && digest != second && digest != third && digest != oldest) [[likely]] {
    spin.polls = {digest, newest, second, third};
    spin.repeats = 0;
  } else {
    spin.repeats = spin.accesses == accesses() ? spin.repeats + 1 : 0;
  }
  if (spin.repeats == repeats_per_spin) [[unlikely]] {
    spin.repeats = 0;
    thread.block->spin(thread, site);
  } else {
    thread.block->count_operation(thread, site);
  }
  spin.accesses = accesses();
}

}  // namespace warpdiff::detail
