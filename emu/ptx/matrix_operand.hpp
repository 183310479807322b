#pragma once

#include <cstdint>
#include <vector>

#include "emu/ptx/arithmetic/matrices.hpp"
#include "emu/ptx/ptx_warp.hpp"

namespace warpdiff::detail::emu {

/// A whole matrix that a tensor core takes in, row by row.
struct MatrixOperand {
  /// All zeros.
  explicit MatrixOperand(const arithmetic::Fragment& fragment)
      : bits(std::size_t{fragment.rows} * fragment.columns) {}
  /// Gathers it from the sources of an instruction, from `first` on.
  MatrixOperand(const PtxWarp& warp, const PtxInstruction& instruction, std::size_t first,
                const arithmetic::Fragment& fragment);

  void mark_unset(std::size_t index, const Unset& origin);
  [[nodiscard]] const Unset* unset_at(std::size_t index) const {
    return unset.empty() || unset[index].bits == 0 ? nullptr : &unset[index];
  }

  std::vector<std::uint64_t> bits;
  /// One for each element, or empty if all are set.
  std::vector<Unset> unset;
};

/// Leaves the product plus `sums` in the warp, for step::take_matrix.
void multiply_into_warp(PtxWarp& warp, const arithmetic::MatrixProduct& form,
                        const MatrixOperand& left, const MatrixOperand& right, MatrixOperand sums);

}  // namespace warpdiff::detail::emu
