// The instructions in which a whole warp works on matrices.

#include <bit>

#include "emu/ptx/matrix_operand.hpp"
#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu::step {
namespace {

constexpr std::uint32_t whole_warp = UINT32_MAX;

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
  const auto& form = instruction.detail_as<arithmetic::MatrixProduct>();
  const std::size_t second = form.left().registers();
  multiply_into_warp(warp, form, {warp, instruction, 0, form.left()},
                     {warp, instruction, second, form.right()},
                     {warp, instruction, second + form.right().registers(), form.addend()});
}

void move_matrices(PtxWarp& warp, const PtxInstruction& instruction) {
  constexpr unsigned side = 8;
  constexpr std::uint64_t half_bits = 0xffff;
  const auto move = std::bit_cast<MatrixMove>(instruction.immediate);
  const auto place = [](bool is_in_rows, unsigned matrix, unsigned row, unsigned column) {
    return is_in_rows ? Half{column / 2, matrix * side + row, column % 2 * 16}
                      : Half{matrix, row * 4 + column / 2, column % 2 * 16};
  };
  warp.matrix.assign(4, {});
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
    if (const Unset* unset = warp.unset_part(slot, from.lane, half_bits << from.shift)) {
      warp.matrix[to.number].mark(to.lane, *unset,
                                  (unset->bits >> from.shift & half_bits) << to.shift);
    }
  }
}

void take_matrix(PtxWarp& warp, const PtxInstruction& instruction) {
  for (std::size_t number = 0; number < instruction.result_count; ++number) {
    const PtxWarp::MatrixRegister& result = warp.matrix[number];
    const Slot slot = instruction.operands[number];
    for_each_lane(warp.active(),
                  [&](unsigned lane) { warp.set_value(slot, lane, result.values[lane]); });
    for_each_lane(result.unset.empty() ? 0 : warp.active(),
                  [&](unsigned lane) { warp.mark_unset(slot, lane, result.unset[lane]); });
  }
}

}  // namespace warpdiff::detail::emu::step
