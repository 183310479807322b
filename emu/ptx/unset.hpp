#pragma once

// Follows unset bits, as Valgrind's Memcheck does. They come from a load of unwritten memory, from
// a register that nothing wrote, or from a shuffle of an absent lane. Moving them is no error. They
// are reported, at the place where they came from, once they decide a branch or an address, or
// reach a result.

#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "emu/engine/events.hpp"
#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

/// What is unset in one lane's value, and why.
struct Unset {
  std::uint64_t bits = 0;
  /// The value was computed from unset bits, and is not just a copy of them.
  bool is_computed = false;
  /// The bits were loaded from a gap between written bytes, such as padding leaves.
  bool may_be_padding = false;
  /// The load or shuffle that gave the bits.
  CodeAddress site = 0;
  /// The memory that was loaded, or null for a shuffle.
  const MemoryObject* object = nullptr;
  /// For a load: the offset of the first unwritten byte. For a shuffle: the absent lane.
  std::size_t offset = 0;
  /// The thread that made the load or shuffle.
  std::uint32_t rank = 0;
  /// For a shuffle: its mask of lanes.
  std::uint32_t mask = 0;
};

/// The bytes of an access that are unset, and why.
struct UnsetBytes {
  /// A bit for each byte.
  std::uint32_t bytes = 0;
  Unset origin;
};

/// Where the unset bytes that a block has stored came from, by the address of their word.
using UnsetOrigins = std::unordered_map<Address, Unset>;

/// The unset bits of one warp's registers, by PtxWarp::register_number.
class UnsetRegisters {
 public:
  /// While this is false, no register has an unset bit, and steps need not look.
  [[nodiscard]] bool is_in_use() const { return is_in_use_; }
  void clear();

  [[nodiscard]] std::uint32_t lanes_of(std::size_t number) const {
    return number < registers_.size() ? registers_[number].lanes : 0;
  }
  /// The lane must be one of lanes_of().
  [[nodiscard]] const Unset& at(std::size_t number, unsigned lane) const {
    return (*registers_[number].details)[lane];
  }
  void mark(std::size_t number, unsigned lane, const Unset& unset);
  void unmark(std::size_t number, std::uint32_t lanes) {
    if (number < registers_.size()) {
      registers_[number].lanes &= ~lanes;
    }
  }

 private:
  struct Register {
    std::uint32_t lanes = 0;
    std::unique_ptr<std::array<Unset, warp_size>> details;
  };

  std::vector<Register> registers_;
  bool is_in_use_ = false;
};

/// Runs an instruction in a warp whose UnsetRegisters are in use.
void step_with_unset_bits(PtxWarp& warp, const PtxInstruction& instruction);

/// Tells the observers that an unset value was used.
void report_use(PtxWarp& warp, const Unset& unset, bool is_only_copied = false);

}  // namespace warpdiff::detail::emu
