// wgmma. A warp computes its own rows when it starts the instruction, and only a wait needs the
// group's other warps.

#include <algorithm>
#include <bit>
#include <cstring>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/asynchronous/tensor_tile.hpp"
#include "emu/ptx/lane_access.hpp"
#include "emu/ptx/matrix_operand.hpp"
#include "emu/ptx/shared_layout.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using Form = fact::ProductMisuse::Form;

/// Says where a matrix lies in shared memory. It is made of core matrices: 8 rows of one unit each.
struct Descriptor {
  explicit Descriptor(std::uint64_t bits)
      : start(field(bits)),
        leading(field(bits >> 16)),
        stride(field(bits >> 32)),
        first_row(bits >> 49 & 7),
        row_bytes(std::array{16U, 128U, 64U, 32U}[bits >> 62]) {}

  static std::uint32_t field(std::uint64_t bits) { return (bits & 0x3fff) << 4; }

  /// The offset in the block's shared memory of a unit. A line runs along K, unless it is
  /// transposed.
  [[nodiscard]] Address place_of(unsigned line, unsigned unit, bool is_transposed) const {
    const unsigned units_in_row = row_bytes / unit_bytes;
    const bool is_swizzled = units_in_row != 1;
    std::uint32_t offset = start + line % 8 * row_bytes;
    if (!is_transposed) {
      offset += line / 8 * stride + unit * (is_swizzled ? unit_bytes : leading);
    } else if (is_swizzled) {
      offset +=
          line / 8 * stride + unit / units_in_row * leading + unit % units_in_row * unit_bytes;
    } else {
      offset += line / 8 * leading + unit * stride;
    }
    return swizzled(offset % packed_bytes, row_bytes, first_row);
  }

  std::uint32_t start;
  std::uint32_t leading;
  std::uint32_t stride;
  unsigned first_row;
  unsigned row_bytes;
};

Gate product_gate(const PtxWarp& warp, std::uint32_t phase) {
  return {Gate::Kind::products, static_cast<std::uint32_t>(warp.block().id()),
          warp.index() / warps_per_group, phase};
}

void report(PtxWarp& warp, const PtxInstruction& instruction, Kind kind, fact::ProductMisuse misuse,
            const PtxInstruction* other = nullptr) {
  warp.worker().notify(&Observer::on_misuse, warp.thread(std::countr_zero(warp.active())),
                       instruction.site(),
                       fault::Misuse{kind, misuse, other != nullptr ? other->site() : 0});
}

/// Checks that the group's warps start the same instructions in the same order.
void check_order(PtxWarp& warp, const PtxInstruction& instruction, std::uint32_t number) {
  std::vector<WarpGroup>& groups = warp.block().gates.groups;
  groups.resize(most_warps / warps_per_group);
  WarpGroup& group = groups[warp.index() / warps_per_group];
  if (number - group.first == group.ahead.size()) {
    group.ahead.push_back(&instruction);
  } else if (const PtxInstruction* other = group.ahead[number - group.first];
             other != &instruction && other->location != instruction.location) {
    report(warp, *other, Kind::warp_mask, {Form::not_whole_group, warp.index()}, &instruction);
  }
  const auto& warps = warp.block().warps();
  const auto first = warps.begin() + std::ptrdiff_t{warp.index() - warp.index() % warps_per_group};
  if (std::all_of(
          first, first + std::min<std::ptrdiff_t>(warps_per_group, warps.end() - first),
          [&](const PtxWarp& peer) { return peer.work.products.started() > group.first; })) {
    group.ahead.pop_front();
    ++group.first;
  }
}

/// Reads the fragment's rows, from `first_row` on, through a descriptor. Nothing if that faults.
std::optional<MatrixOperand> read_matrix(PtxWarp& warp, const PtxInstruction& instruction,
                                         Slot descriptor_slot, const arithmetic::Fragment& fragment,
                                         unsigned first_row, bool is_transposed,
                                         const AsyncOperation& operation) {
  const unsigned lane = std::countr_zero(warp.active());
  const Descriptor descriptor(warp.value(descriptor_slot, lane));
  const unsigned size = fragment.bits() / 8;
  const unsigned per_unit = unit_bytes / size;
  const unsigned units = (is_transposed ? fragment.rows : fragment.columns) / per_unit;
  MatrixOperand matrix(fragment);
  for (unsigned index = 0; index < matrix.bits.size() / per_unit; ++index) {
    const unsigned line = index / units;
    const unsigned unit = index % units;
    const Address place = is_transposed
                              ? descriptor.place_of(line, unit + first_row / per_unit, true)
                              : descriptor.place_of(line + first_row, unit, false);
    const auto access = LaneAccess::check(
        warp, instruction, lane, {warp.block().own_window() + place, unit_bytes, Operation::read},
        unit_bytes, &operation);
    if (!access) {
      return std::nullopt;
    }
    std::array<std::uint8_t, unit_bytes + sizeof(std::uint32_t)> bytes{};
    const UnsetBytes unset = access->load(bytes.data());
    for (unsigned element = 0; element < per_unit; ++element) {
      const unsigned along = unit * per_unit + element;
      const unsigned at =
          is_transposed ? along * fragment.columns + line : line * fragment.columns + along;
      std::uint32_t word = 0;
      std::memcpy(&word, &bytes[std::size_t{element} * size], sizeof word);
      matrix.bits[at] = word & arithmetic::low_bits(8 * size);
      if ((unset.bytes >> element * size & arithmetic::low_bits(size)) != 0) {
        matrix.mark_unset(at, unset.origin);
      }
    }
  }
  return matrix;
}

}  // namespace

void check_accumulators(PtxWarp& warp, const PtxInstruction& instruction) {
  std::vector<ProductInFlight>& accumulators = warp.work.accumulators;
  std::size_t sources = instruction.source_count();
  if (instruction.step == step::start_product) {
    sources -= instruction.detail_as<step::GroupProduct>().form.addend().registers();
  }
  ProductInFlight latest;
  for (const Slot slot :
       std::span(instruction.operands).subspan(instruction.result_count, sources)) {
    if (slot.is_register() && warp.register_number(slot) < accumulators.size()) {
      latest = std::ranges::max(latest, accumulators[warp.register_number(slot)], {},
                                &ProductInFlight::count);
    }
  }
  // nvcc copies registers where paths join, and ptxas removes those copies again.
  const bool is_copy =
      instruction.step == step::compute && instruction.detail_as<Computation>().moves_bits;
  if (!is_copy && latest.count > warp.work.finished_products) {
    report(warp, instruction, Kind::data_race, {Form::accumulator_in_flight}, latest.instruction);
  }
  for (const Slot slot : std::span(instruction.operands).first(instruction.result_count)) {
    accumulators.resize(std::max(accumulators.size(), warp.register_number(slot) + 1));
    accumulators[warp.register_number(slot)] = is_copy ? latest : ProductInFlight();
  }
}

namespace step {

void start_product(PtxWarp& warp, const PtxInstruction& instruction) {
  const auto& [form, is_a_in_registers, is_negated, is_transposed] =
      instruction.detail_as<GroupProduct>();
  const AsyncOperation operation{product_gate(warp, warp.work.products.start()),
                                 /*is_in_async_proxy=*/true};
  check_order(warp, instruction, operation.gate.phase);
  if (!std::exchange(warp.work.has_fenced_products, true)) {
    report(warp, instruction, Kind::data_race, {Form::no_fence});
  }
  std::array factors{
      is_a_in_registers
          ? MatrixOperand(warp, instruction, 2, form.left())
          : read_matrix(warp, instruction, instruction.source(2), form.left(),
                        warp.index() % warps_per_group * form.m, is_transposed[0], operation),
      std::optional<MatrixOperand>()};
  if (factors[0]) {
    factors[1] = read_matrix(warp, instruction, instruction.source(1), form.right(), 0,
                             is_transposed[1], operation);
  }
  if (!factors[0] || !factors[1]) {
    warp.end(warp.active());
    return;
  }
  for (const std::size_t side : {0, 1}) {
    for (std::uint64_t& element : factors[side].value().bits) {
      element ^= is_negated[side] ? std::uint64_t{1} << (form.left().bits() - 1) : 0;
    }
  }
  const bool adds = warp.value(instruction.source(0), std::countr_zero(warp.active())) != 0;
  const std::size_t first_sum = instruction.source_count() - form.addend().registers();
  multiply_into_warp(warp, form, *factors[0], *factors[1],
                     adds ? MatrixOperand(warp, instruction, first_sum, form.addend())
                          : MatrixOperand(form.addend()));
  warp.arrive(operation.gate, warp.active());
  warp.block().wake_waiting_threads();
}

void take_accumulators(PtxWarp& warp, const PtxInstruction& instruction) {
  take_matrix(warp, instruction);
  std::vector<ProductInFlight>& accumulators = warp.work.accumulators;
  for (const Slot slot : instruction.operands) {
    accumulators.resize(std::max(accumulators.size(), warp.register_number(slot) + 1));
    accumulators[warp.register_number(slot)] = {&instruction, warp.work.products.started()};
  }
  warp.watch_steps();
}

void fence_products(PtxWarp& warp, const PtxInstruction& /*instruction*/) {
  warp.work.has_fenced_products = true;
}

void commit_products(PtxWarp& warp, const PtxInstruction& /*instruction*/) {
  warp.work.products.commit();
}

void finish_products(PtxWarp& warp, const PtxInstruction& instruction) {
  WarpWork& work = warp.work;
  const std::uint32_t due = work.products.due(instruction.immediate);
  if (due <= work.finished_products) {
    return;
  }
  for (unsigned index = warp.index() / warps_per_group * warps_per_group, left = warps_per_group;
       left != 0; ++index, --left) {
    const PtxWarp* peer =
        index < warp.block().warps().size() ? &warp.block().warps()[index] : nullptr;
    if (peer != nullptr && peer->work.products.started() >= due) {
      continue;
    }
    if (peer != nullptr && peer->live() != 0) {
      warp.retry(warp.active(), instruction);
      return;
    }
    if (!warp.worker().behaviour.faulted) {
      report(warp, instruction, Kind::warp_mask, {Form::not_whole_group, index});
    }
  }
  work.finished_products = due;
  warp.pass(product_gate(warp, work.finished_products - 1), warp.active());
}

}  // namespace step
}  // namespace warpdiff::detail::emu
