// The steps that only write registers: computations, special registers and addresses.

#include <algorithm>
#include <bit>

#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu::step {
namespace {

/// No computation has more operands or results than this.
constexpr std::size_t most_operands = 12;
constexpr std::size_t most_results = 8;

/// The fraction of its documented error that an approximation gets in this run.
[[gnu::noinline]] double note_approximation(PtxWarp& warp, const PtxInstruction& instruction) {
  PtxWorker& worker = warp.worker();
  const Thread& first = warp.thread(std::countr_zero(warp.active()));
  worker.behaviour.approximated = true;
  for (Observer* watcher : worker.watchers) {
    watcher->on_approximation(first);
  }
  const MathError& error = worker.run.settings.math_error;
  if (!error.seed) {
    return error.fraction;
  }
  const std::uint64_t draw = mix(*error.seed, warp.value(instruction.source(0), first.lane()));
  return static_cast<double>(static_cast<std::int64_t>(draw)) * 0x1p-63;
}

struct SpecialRegister {
  std::string_view name;
  std::uint64_t (*read)(PtxWarp& warp, unsigned lane, int axis);
  /// All lanes read the same value.
  bool is_uniform = true;
};

std::uint64_t along(uint3 extent, int axis) {
  return std::array{extent.x, extent.y, extent.z}[axis];
}

const Launch& shape_of(const PtxWarp& warp) {
  return warp.worker().run.job.shape;
}

std::uint64_t block_index(PtxWarp& warp, unsigned /*lane*/, int axis) {
  return along(warp.block().index(), axis);
}

std::uint64_t grid_size(PtxWarp& warp, unsigned /*lane*/, int axis) {
  return along(shape_of(warp).grid, axis);
}

std::uint64_t cluster_size(PtxWarp& warp, unsigned /*lane*/, int axis) {
  return along(shape_of(warp).cluster, axis);
}

/// Marks the launch's result as one that a GPU need not repeat.
std::uint64_t unrepeatable(PtxWarp& warp, std::uint64_t value) {
  warp.worker().behaviour.read_clock = true;
  return value;
}

/// A wait for an mbarrier may read the clock, to back off or to give up. Once the whole launch is
/// idle, that clock runs ever faster and then stops. So a timed wait ends, and any other is proven
/// to be a deadlock.
std::uint64_t read_clock(PtxWarp& warp, unsigned lane, int /*axis*/) {
  constexpr std::uint64_t cycles_per_read = 16;
  constexpr std::uint32_t patient_tests = 256;
  constexpr std::uint64_t end_of_time = std::uint64_t{1} << 60;
  Thread& thread = warp.thread(lane);
  thread.needs_full_reset = true;
  if (warp.work.idle_tests < patient_tests || !warp.worker().run.serial) {
    warp.worker().effects += warp.work.idle_tests == 0 ? 1 : 0;
    thread.clock += cycles_per_read;
  } else if (thread.clock < end_of_time) {
    thread.clock += thread.clock / 2 + cycles_per_read;
  }
  return unrepeatable(warp, thread.clock);
}

std::uint64_t read_clock_high(PtxWarp& warp, unsigned lane, int axis) {
  return read_clock(warp, lane, axis) >> 32;
}

/// Cooperative groups find the grid's barrier through two of the driver's registers.
std::uint64_t grid_workspace(const PtxWarp& warp) {
  const Run& run = warp.worker().run;
  warp.worker().has_missed_grid_workspace = !run.job.cooperative;
  return run.job.cooperative ? run.memory.grid_workspace().begin : 0;
}

/// A mask of the lanes below this one, this one, and those above it, as the arguments choose.
template <bool Below, bool Own, bool Above>
std::uint64_t lane_mask(PtxWarp& /*warp*/, unsigned lane, int /*axis*/) {
  const std::uint32_t own = 1U << lane;
  return (Below ? own - 1 : 0) | (Own ? own : 0) | (Above ? ~(own - 1) & ~own : 0);
}

/// %tid comes first. Each block runs on multiprocessor 0.
constexpr auto special_registers = std::to_array<SpecialRegister>({
    {"%tid", nullptr},
    {"%ntid", [](PtxWarp& warp, unsigned, int axis) { return along(shape_of(warp).block, axis); }},
    {"%ctaid", block_index},
    {"%nctaid", grid_size},
    {"%clusterid",
     [](PtxWarp& warp, unsigned lane, int axis) {
       return block_index(warp, lane, axis) / cluster_size(warp, lane, axis);
     }},
    {"%nclusterid",
     [](PtxWarp& warp, unsigned lane, int axis) {
       return grid_size(warp, lane, axis) / cluster_size(warp, lane, axis);
     }},
    {"%cluster_ctaid",
     [](PtxWarp& warp, unsigned lane, int axis) {
       return block_index(warp, lane, axis) % cluster_size(warp, lane, axis);
     }},
    {"%cluster_nctaid", cluster_size},
    {"%cluster_ctarank",
     [](PtxWarp& warp, unsigned, int) -> std::uint64_t { return warp.block().cluster_rank(); }},
    {"%cluster_nctarank",
     [](PtxWarp& warp, unsigned, int) { return volume(shape_of(warp).cluster); }},
    {"%is_explicit_cluster",
     [](PtxWarp& warp, unsigned, int) -> std::uint64_t {
       return warp.block().cluster().size() > 1 ||
                      !warp.worker().run.job.kernel->cluster_size.empty()
                  ? 1
                  : 0;
     }},
    {"%laneid", [](PtxWarp&, unsigned lane, int) -> std::uint64_t { return lane; }, false},
    {"%lanemask_eq", lane_mask<false, true, false>, false},
    {"%lanemask_le", lane_mask<true, true, false>, false},
    {"%lanemask_lt", lane_mask<true, false, false>, false},
    {"%lanemask_ge", lane_mask<false, true, true>, false},
    {"%lanemask_gt", lane_mask<false, false, true>, false},
    {"%warpid",
     [](PtxWarp& warp, unsigned, int) { return unrepeatable(warp, warp.thread(0).warp()); }},
    {"%nwarpid", [](PtxWarp& warp, unsigned, int) { return unrepeatable(warp, 64); }},
    {"%smid", [](PtxWarp& warp, unsigned, int) { return unrepeatable(warp, 0); }},
    {"%nsmid", [](PtxWarp& warp, unsigned, int) { return unrepeatable(warp, 1); }},
    {"%gridid", [](PtxWarp& warp, unsigned, int) { return unrepeatable(warp, 1); }},
    {"%clock", read_clock, false},
    {"%clock64", read_clock, false},
    {"%clock_hi", read_clock_high, false},
    {"%globaltimer", read_clock, false},
    {"%globaltimer_lo", read_clock, false},
    {"%globaltimer_hi", read_clock_high, false},
    {"%envreg1", [](PtxWarp& warp, unsigned, int) { return grid_workspace(warp) >> 32; }},
    {"%envreg2", [](PtxWarp& warp, unsigned, int) { return grid_workspace(warp); }},
    {"%dynamic_smem_size",
     [](PtxWarp& warp, unsigned, int) -> std::uint64_t { return shape_of(warp).shared_bytes; }},
});

constexpr int axes = 3;

AddressSpace space_of(PtxWarp& warp, Address address) {
  const PtxWorker& worker = warp.worker();
  const MemoryObject& parameters = worker.ptx.parameters;
  if (address - warp.block().shared().window() < arena_bytes) {
    return warp.block().peer_at(address) == &warp.block() ? AddressSpace::shared
                                                          : AddressSpace::cluster;
  }
  if (warp.block().local().contains(address)) {
    return AddressSpace::local;
  }
  if (address - parameters.begin < parameters.size) {
    return AddressSpace::parameter;
  }
  return worker.ptx.module.is_in_constant_bank(address) ? AddressSpace::constant
                                                        : AddressSpace::global;
}

}  // namespace

void compute(PtxWarp& warp, const PtxInstruction& instruction) {
  const auto& computation = instruction.detail_as<Computation>();
  std::array<void*, most_operands> operands;
  std::size_t count = 0;
  for (const Slot slot : instruction.operands) {
    operands[count++] = warp.place_of(slot);
  }
  LaneCall call{operands.data(), warp.active(), computation.mode, 0};
  if (computation.is_approximate) [[unlikely]] {
    call.error = note_approximation(warp, instruction);
  }
  if (warp.is_converged() && !instruction.is_in_place) [[likely]] {
    computation.function(call);
    return;
  }
  std::array<Lanes<std::uint64_t>, most_results> results;
  for (std::size_t result = 0; result < instruction.result_count; ++result) {
    operands[result] = &results[result];
  }
  computation.function(call);
  for (std::size_t result = 0; result < instruction.result_count; ++result) {
    warp.write(instruction.operands[result], &results[result]);
  }
}

void check_division(PtxWarp& warp, const PtxInstruction& instruction) {
  const ValueType element = instruction.access.element;
  const IntegerType type{element.bits, element.of == ValueType::Class::signed_integer};
  const std::int64_t lowest = type.truncate(std::uint64_t{1} << (type.bits - 1));
  for_each_lane(warp.active(), [&](unsigned lane) {
    const std::int64_t left = type.truncate(warp.value(instruction.source(0), lane));
    const std::int64_t right = type.truncate(warp.value(instruction.source(1), lane));
    if (right == 0 || (type.is_signed && right == -1 && left == lowest)) [[unlikely]] {
      warp.worker().notify(&Observer::on_arithmetic, warp.thread(lane), instruction.site(),
                           UndefinedArithmetic{.form = UndefinedArithmetic::Form::division,
                                               .type = type,
                                               .left = left,
                                               .right = right});
    }
  });
}

std::optional<std::int64_t> find_special_register(std::string_view name) {
  const std::size_t dot = std::min(name.find('.'), name.size());
  const auto* found =
      std::ranges::find(special_registers, name.substr(0, dot), &SpecialRegister::name);
  const std::size_t axis = dot == name.size() ? 0 : std::string_view("xyz").find(name.back());
  if (found == special_registers.end() || axis == std::string_view::npos) {
    return std::nullopt;
  }
  return (found - special_registers.begin()) * axes + axis;
}

void read_special(PtxWarp& warp, const PtxInstruction& instruction) {
  const SpecialRegister& special = special_registers[instruction.immediate / axes];
  const auto axis = static_cast<int>(instruction.immediate % axes);
  const Slot result = instruction.operands[0];
  if (special.read == nullptr && !result.is_wide()) {
    warp.write(result, &warp.thread_index[axis]);
  } else if (special.read != nullptr && special.is_uniform) {
    warp.fill(result, special.read(warp, 0, axis));
  } else {
    for_each_lane(warp.active(), [&](unsigned lane) {
      warp.set_value(
          result, lane,
          special.read != nullptr ? special.read(warp, lane, axis) : warp.thread_index[axis][lane]);
    });
  }
}

void shared_address(PtxWarp& warp, const PtxInstruction& instruction) {
  SharedMemory& shared = warp.block().shared();
  const auto& declaration = instruction.detail_as<SharedDeclaration>();
  const MemoryObject* object = shared.find(declaration);
  if (object == nullptr) {
    object = shared.add(declaration);
  }
  if (object == nullptr) {
    warp.fail(std::countr_zero(warp.active()), instruction.site(),
              fault::Unsupported{Feature::many_shared_variables});
    return;
  }
  warp.fill(instruction.operands[0], object->begin - shared.window() + instruction.immediate);
}

void frame_address(PtxWarp& warp, const PtxInstruction& instruction) {
  Lanes<std::uint64_t>& result = warp.lanes<std::uint64_t>(instruction.operands[0]);
  const Address offset = warp.activation().frame_offset + instruction.immediate;
  for_each_lane(warp.active(), [&](unsigned lane) {
    result[lane] = warp.block().local().stack_of(warp.thread(lane)) + offset;
  });
}

void parameter_address(PtxWarp& warp, const PtxInstruction& instruction) {
  warp.fill(instruction.operands[0], warp.worker().ptx.parameters.begin + instruction.immediate);
}

void shared_window(PtxWarp& warp, const PtxInstruction& instruction) {
  warp.fill(instruction.operands[0], warp.block().shared().window());
}

void is_in_space(PtxWarp& warp, const PtxInstruction& instruction) {
  const auto wanted = static_cast<AddressSpace>(instruction.immediate);
  for_each_lane(warp.active(), [&](unsigned lane) {
    const AddressSpace space = space_of(warp, warp.value(instruction.source(0), lane));
    // The window of the kernel's parameters lies within the global one, as a block's does in its
    // cluster's.
    const bool is_inside = space == wanted ||
                           (space == AddressSpace::parameter && wanted == AddressSpace::global) ||
                           (space == AddressSpace::shared && wanted == AddressSpace::cluster);
    warp.set_value(instruction.operands[0], lane, is_inside ? 1 : 0);
  });
}

}  // namespace warpdiff::detail::emu::step
