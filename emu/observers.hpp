#pragma once

// Observers that answer a question about a run, and check nothing.

#include <xmmintrin.h>

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "emu/checks/collector.hpp"
#include "emu/engine/block.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/random.hpp"

namespace warpdiff::detail::emu {

/// Hashes which thread touched which address. The hashes are summed, so their order is ignored.
struct FootprintObserver final : AccessObserver {
  void on_access(const MemoryAccess& access) override {
    footprint += mix(thread_number(access.thread),
                     mix(access.object.identity) + access.offset * 2 + (access.writes() ? 1 : 0));
  }

  std::uint64_t footprint = 0;
};

/// Hashes which thread wrote which address, for each buffer. Address 0 stands for all variables.
class WriteFootprintObserver final : public AccessObserver {
 public:
  void on_access(const MemoryAccess& access) override {
    const MemoryObject& object = access.object;
    if (access.writes() && object.space != Space::shared) {
      footprints_[object.space == Space::buffer ? object.begin : 0] +=
          mix(thread_number(access.thread), object.begin + access.offset);
    }
  }

  [[nodiscard]] std::uint64_t footprint(Address address) const {
    const auto found = footprints_.find(address);
    return found != footprints_.end() ? found->second : 0;
  }

 private:
  std::map<Address, std::uint64_t> footprints_;
};

/// Passes each write to a function.
class WriteObserver final : public AccessObserver {
 public:
  using Visit = std::function<void(const MemoryAccess&)>;

  explicit WriteObserver(Visit visit) : visit_(std::move(visit)) {}

  void on_access(const MemoryAccess& access) override {
    if (access.writes()) {
      visit_(access);
    }
  }

 private:
  Visit visit_;
};

/// Picks the processor's rounding mode at random at each memory access. Errors then add up as a
/// random walk, as real ones do, where one fixed direction would make them grow with a sum's
/// length. The worker restores the program's rounding mode when it is done.
class RandomRounding final : public AccessObserver {
 public:
  explicit RandomRounding(std::uint64_t seed) : seed_(seed) {}

  void on_access(const MemoryAccess& /*access*/) override { draw(); }
  void on_pause(const Thread& /*thread*/) override { draw(); }
  /// A fast intrinsic errs in the mode's direction, and two errors in one direction may cancel.
  void on_approximation(const Thread& /*thread*/) override { draw(); }

  /// Seeding by block makes the result independent of which worker runs the block.
  void on_block_start(const Block& block) override {
    random_ = Random(mix(seed_, block.id()));
    draw();
  }

 private:
  void draw() { _MM_SET_ROUNDING_MODE(random_.below(2) == 0 ? _MM_ROUND_UP : _MM_ROUND_DOWN); }

  std::uint64_t seed_;
  Random random_;
};

}  // namespace warpdiff::detail::emu
