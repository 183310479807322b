// The instructions in which a whole warp works on matrices.

#include <bit>
#include <optional>
#include <vector>

#include "emu/ptx/arithmetic/matrices.hpp"
#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu::step {
namespace {

using arithmetic::Fragment;

constexpr std::uint32_t whole_warp = UINT32_MAX;

/// Calls visit(register, lane, shift, index) for each element. `index` counts row by row.
template <class Visit>
void for_each_element(const Fragment& fragment, Visit visit) {
  const unsigned run = fragment.run();
  for (unsigned element = 0; element < fragment.per_lane(); ++element) {
    const auto [row, column] = fragment.place_of(element);
    const unsigned number = element / fragment.per_register();
    const unsigned shift = element % fragment.per_register() * fragment.bits();
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      visit(number, lane, shift, (row + lane / 4) * fragment.columns + column + lane % 4 * run);
    }
  }
}

/// The details of some bits of a register if any of them is unset, and otherwise null.
const Unset* unset_part(const PtxWarp& warp, Slot slot, unsigned lane, std::uint64_t bits) {
  return (warp.unset_lanes(slot) >> lane & 1) != 0 && (warp.unset_at(slot, lane).bits & bits) != 0
             ? &warp.unset_at(slot, lane)
             : nullptr;
}

/// A matrix, gathered from the sources of an instruction from `first` on.
struct Gathered {
  Gathered(const PtxWarp& warp, const PtxInstruction& instruction, std::size_t first,
           const Fragment& fragment)
      : bits(std::size_t{fragment.rows} * fragment.columns), unset(bits.size()) {
    const std::uint64_t mask = arithmetic::low_bits(fragment.bits());
    for_each_element(fragment, [&](unsigned number, unsigned lane, unsigned shift, unsigned index) {
      const Slot slot = instruction.source(first + number);
      bits[index] = warp.value(slot, lane) >> shift & mask;
      unset[index] =
          warp.may_have_unset_bits() ? unset_part(warp, slot, lane, mask << shift) : nullptr;
      has_unset |= unset[index] != nullptr;
    });
  }

  std::vector<std::uint64_t> bits;
  std::vector<const Unset*> unset;
  bool has_unset = false;
};

/// An unset factor of one element of a product. An integer zero cancels its partner, but a float
/// does not, since the partner may be a NaN.
const Unset* unset_factor(const arithmetic::MatrixProduct& form, const Gathered& left,
                          const Gathered& right, unsigned index) {
  for (unsigned term = 0; (left.has_unset || right.has_unset) && term < form.k; ++term) {
    const unsigned in_left = index / form.n * form.k + term;
    const unsigned in_right = index % form.n * form.k + term;
    const auto is_zero = [&](const Gathered& matrix, unsigned place) {
      return !is_float(form.a) && matrix.unset[place] == nullptr && matrix.bits[place] == 0;
    };
    const Unset* unset =
        left.unset[in_left] != nullptr ? left.unset[in_left] : right.unset[in_right];
    if (unset != nullptr && !is_zero(left, in_left) && !is_zero(right, in_right)) {
      return unset;
    }
  }
  return nullptr;
}

void mark(PtxWarp::MatrixRegister& result, unsigned lane, Unset unset, std::uint64_t bits) {
  result.unset.resize(warp_size);
  unset.bits = bits | result.unset[lane].bits;
  result.unset[lane] = unset;
}

void clear_results(PtxWarp& warp) {
  for (PtxWarp::MatrixRegister& result : warp.matrix) {
    result.values = {};
    result.unset.clear();
  }
}

/// Half of a register of one lane.
struct Half {
  unsigned number;
  unsigned lane;
  unsigned shift;
};

}  // namespace

void gather_warp(PtxWarp& warp, const PtxInstruction& instruction) {
  const auto operation = static_cast<WarpOperation>(instruction.immediate);
  if (warp.active() == whole_warp && operation != WarpOperation::sync) {
    warp.worker().behaviour.synchronised = true;
    return;
  }
  for_each_lane(warp.active(), [&](unsigned lane) {
    warp.thread(lane).request = {.operation = operation, .mask = whole_warp};
  });
  warp.block().arrive_at_collective(warp, instruction.site());
}

void require_whole_warp(PtxWarp& warp, const PtxInstruction& instruction) {
  if (warp.active() != whole_warp && !warp.worker().behaviour.faulted) {
    Thread& thread = warp.thread(std::countr_zero(warp.active()));
    thread.site = instruction.site();
    warp.worker().notify(&Observer::on_warp_misuse, thread,
                         WarpMisuse{WarpMisuse::Form::not_whole_warp,
                                    static_cast<unsigned>(std::countr_one(warp.active()))});
  }
}

void multiply_matrices(PtxWarp& warp, const PtxInstruction& instruction) {
  const auto form = std::bit_cast<arithmetic::MatrixProduct>(instruction.immediate);
  const std::size_t second = form.left().registers();
  const Gathered left(warp, instruction, 0, form.left());
  const Gathered right(warp, instruction, second, form.right());
  Gathered sums(warp, instruction, second + form.right().registers(), form.addend());
  arithmetic::multiply_matrices(form, warp.worker().run.settings.architecture, left.bits,
                                right.bits, sums.bits);
  clear_results(warp);
  const std::uint64_t mask = arithmetic::low_bits(form.result().bits());
  for_each_element(form.result(),
                   [&](unsigned number, unsigned lane, unsigned shift, unsigned index) {
                     warp.matrix[number].values[lane] |= sums.bits[index] << shift;
                     if (const Unset* origin = sums.unset[index] != nullptr
                                                   ? sums.unset[index]
                                                   : unset_factor(form, left, right, index)) {
                       Unset unset = *origin;
                       unset.is_computed = true;
                       mark(warp.matrix[number], lane, unset, mask << shift);
                     }
                   });
}

void move_matrices(PtxWarp& warp, const PtxInstruction& instruction) {
  constexpr unsigned side = 8;
  constexpr std::uint64_t half_bits = 0xffff;
  const auto move = std::bit_cast<MatrixMove>(instruction.immediate);
  const auto place = [](bool is_in_rows, unsigned matrix, unsigned row, unsigned column) {
    return is_in_rows ? Half{column / 2, matrix * side + row, column % 2 * 16}
                      : Half{matrix, row * 4 + column / 2, column % 2 * 16};
  };
  clear_results(warp);
  for (unsigned index = 0; index < move.count * side * side; ++index) {
    const unsigned matrix = index / (side * side);
    const unsigned major = index / side % side;
    const unsigned minor = index % side;
    const Half from = place(move.is_from_rows, matrix, major, minor);
    const Half to = move.transposes ? place(move.is_to_rows, matrix, minor, major)
                                    : place(move.is_to_rows, matrix, major, minor);
    const Slot slot = instruction.source(from.number);
    warp.matrix[to.number].values[to.lane] |=
        (warp.value(slot, from.lane) >> from.shift & half_bits) << to.shift;
    if (const Unset* unset = unset_part(warp, slot, from.lane, half_bits << from.shift)) {
      mark(warp.matrix[to.number], to.lane, *unset,
           (unset->bits >> from.shift & half_bits) << to.shift);
    }
  }
}

void take_matrix(PtxWarp& warp, const PtxInstruction& instruction) {
  for (std::size_t number = 0; number < instruction.result_count; ++number) {
    const PtxWarp::MatrixRegister& result = warp.matrix[number];
    for_each_lane(warp.active(), [&](unsigned lane) {
      warp.set_value(instruction.operands[number], lane, result.values[lane]);
      if (!result.unset.empty()) {
        warp.mark_unset(instruction.operands[number], lane, result.unset[lane]);
      }
    });
  }
}

}  // namespace warpdiff::detail::emu::step
