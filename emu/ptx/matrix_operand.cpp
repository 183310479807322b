#include "emu/ptx/matrix_operand.hpp"

#include "emu/ptx/ptx_block.hpp"

namespace warpdiff::detail::emu {
namespace {

using arithmetic::Fragment;

/// Calls visit(register, shift, index_of) for each of a lane's elements. index_of(lane) is where
/// that lane's element lies in the matrix.
void for_each_element(const Fragment& fragment, auto visit) {
  const unsigned run = fragment.run();
  const unsigned bits = fragment.bits();
  const unsigned per_register = fragment.per_register();
  for (unsigned element = 0; element < fragment.per_lane(); ++element) {
    const auto [row, column] = fragment.place_of(element);
    visit(element / per_register, element % per_register * bits,
          [first = row * fragment.columns + column, pitch = fragment.columns, run](unsigned lane) {
            return first + lane / 4 * pitch + lane % 4 * run;
          });
  }
}

/// An unset term of one element of a product. An integer zero cancels its partner, but a float does
/// not, since the partner may be a NaN.
const Unset* unset_term(const arithmetic::MatrixProduct& form, const MatrixOperand& left,
                        const MatrixOperand& right, unsigned index) {
  for (unsigned term = 0; (!left.unset.empty() || !right.unset.empty()) && term < form.k; ++term) {
    const unsigned in_left = index / form.n * form.k + term;
    const unsigned in_right = index % form.n * form.k + term;
    const auto is_zero = [&](const MatrixOperand& matrix, unsigned place) {
      return !is_float(form.a) && matrix.unset_at(place) == nullptr && matrix.bits[place] == 0;
    };
    const Unset* unset =
        left.unset_at(in_left) != nullptr ? left.unset_at(in_left) : right.unset_at(in_right);
    if (unset != nullptr && !is_zero(left, in_left) && !is_zero(right, in_right)) {
      return unset;
    }
  }
  return nullptr;
}

}  // namespace

MatrixOperand::MatrixOperand(const PtxWarp& warp, const PtxInstruction& instruction,
                             std::size_t first, const Fragment& fragment)
    : MatrixOperand(fragment) {
  const std::uint64_t mask = arithmetic::low_bits(fragment.bits());
  for_each_element(fragment, [&](unsigned number, unsigned shift, auto index_of) {
    const Slot slot = instruction.source(first + number);
    const auto gather = [&](const auto& values) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        bits[index_of(lane)] = values[lane] >> shift & mask;
      }
    };
    slot.is_wide() ? gather(warp.lanes<std::uint64_t>(slot))
                   : gather(warp.lanes<std::uint32_t>(slot));
    for_each_lane(warp.unset_lanes(slot), [&](unsigned lane) {
      if (const Unset* origin = warp.unset_part(slot, lane, mask << shift)) {
        mark_unset(index_of(lane), *origin);
      }
    });
  });
}

void MatrixOperand::mark_unset(std::size_t index, const Unset& origin) {
  unset.resize(bits.size());
  unset[index] = origin;
  unset[index].bits = 1;
}

void multiply_into_warp(PtxWarp& warp, const arithmetic::MatrixProduct& form,
                        const MatrixOperand& left, const MatrixOperand& right, MatrixOperand sums) {
  arithmetic::multiply_matrices(form, warp.worker().run.settings.architecture, left.bits,
                                right.bits, sums.bits);
  warp.matrix.assign(std::max<std::size_t>(form.result().registers(), step::most_matrix_registers),
                     {});
  const bool is_all_set = left.unset.empty() && right.unset.empty() && sums.unset.empty();
  const std::uint64_t mask = arithmetic::low_bits(form.result().bits());
  for_each_element(form.result(), [&](unsigned number, unsigned shift, auto index_of) {
    PtxWarp::MatrixRegister& result = warp.matrix[number];
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      result.values[lane] |= sums.bits[index_of(lane)] << shift;
    }
    for_each_lane(is_all_set ? 0 : UINT32_MAX, [&](unsigned lane) {
      const Unset* origin = sums.unset_at(index_of(lane));
      origin = origin != nullptr ? origin : unset_term(form, left, right, index_of(lane));
      if (origin != nullptr) {
        Unset unset = *origin;
        unset.is_computed = true;
        result.mark(lane, unset, mask << shift);
      }
    });
  });
}

}  // namespace warpdiff::detail::emu
