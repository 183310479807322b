#pragma once

// Observers that answer a question about a run, and check nothing.

#include <xmmintrin.h>

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "emu/checks/collector.hpp"
#include "emu/engine/block.hpp"
#include "emu/engine/events.hpp"
#include "emu/engine/random.hpp"

namespace warpdiff::detail::emu {

/// Hashes which thread touched which address. The hashes are summed, so their order is ignored.
class FootprintObserver final : public AccessObserver {
 public:
  void on_access(const MemoryAccess& access) override {
    const Thread& thread = access.thread;
    footprint_ += mix(thread_number(thread.block->id(), thread.rank),
                      mix(access.object.identity) + access.offset * 2 + (access.writes() ? 1 : 0));
  }

  [[nodiscard]] std::uint64_t footprint() const { return footprint_; }

 private:
  std::uint64_t footprint_ = 0;
};

/// Hashes which thread wrote which address, for each buffer. Address 0 stands for all variables.
class WriteFootprintObserver final : public AccessObserver {
 public:
  void on_access(const MemoryAccess& access) override {
    const MemoryObject& object = access.object;
    if (access.writes() && object.space != Space::shared) {
      footprints_[object.space == Space::buffer ? object.begin : 0] +=
          mix(thread_number(access.thread.block->id(), access.thread.rank),
              object.begin + access.offset);
    }
  }

  [[nodiscard]] std::uint64_t footprint(Address address) const {
    const auto found = footprints_.find(address);
    return found != footprints_.end() ? found->second : 0;
  }

 private:
  std::map<Address, std::uint64_t> footprints_;
};

/// Keeps the last write to each of a few bytes.
class LastWriteObserver final : public AccessObserver {
 public:
  explicit LastWriteObserver(std::vector<Address> bytes)
      : bytes_(std::move(bytes)), writers_(bytes_.size()) {}

  void on_access(const MemoryAccess& access) override {
    const MemoryObject& object = access.object;
    const AddressRange touched{object.begin + access.offset, access.size};
    for (std::size_t index = 0; access.writes() && index < bytes_.size(); ++index) {
      if (touched.contains(bytes_[index])) {
        writers_[index] = raw_access(access.thread, access.site, access.operation, object,
                                     static_cast<std::int64_t>(bytes_[index] - object.begin));
      }
    }
  }

  [[nodiscard]] const std::vector<std::optional<RawAccess>>& writers() const { return writers_; }

 private:
  std::vector<Address> bytes_;
  std::vector<std::optional<RawAccess>> writers_;
};

/// Collects the threads that write any of the given elements of one object.
class WritingThreadsObserver final : public AccessObserver {
 public:
  WritingThreadsObserver(const MemoryObject& object, const IndexSet& elements)
      : object_(object), elements_(elements) {}

  void on_access(const MemoryAccess& access) override {
    if (!access.writes() || access.object.identity != object_.identity) {
      return;
    }
    for (std::size_t element = access.offset / object_.element_bytes;
         element * object_.element_bytes < access.offset + access.size; ++element) {
      if (elements_.contains(element)) {
        threads_.insert(thread_number(access.thread.block->id(), access.thread.rank));
      }
    }
  }

  [[nodiscard]] const IndexSet& threads() const { return threads_; }

 private:
  const MemoryObject& object_;
  const IndexSet& elements_;
  IndexSet threads_;
};

/// Picks the processor's rounding mode at random at each memory access. Errors then add up as a
/// random walk, as real ones do, where one fixed direction would make them grow with a sum's
/// length. The worker restores the program's rounding mode when it is done.
class RandomRounding final : public AccessObserver {
 public:
  explicit RandomRounding(std::uint64_t seed) : seed_(seed) {}

  void on_access(const MemoryAccess& /*access*/) override { draw(); }
  void on_pause(const Thread& /*thread*/) override { draw(); }
  /// A fast intrinsic errs in the direction of the mode, and two errors in one direction may
  /// cancel.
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
