#include "device/encoding.hpp"

namespace warpdiff::detail::device {

// Recordings store these enumerators by number, so the existing numbers must not change.
constexpr Stop::Anchor last_enumerator(Stop::Anchor /*tag*/) {
  return Stop::Anchor::variable;
}
static_assert(static_cast<int>(Status::other) == 7 &&
              static_cast<int>(Stop::Anchor::variable) == 3);

// These structs are not stored as blocks, so adding a field would need a new recording format.
WARPDIFF_FIELDS(GpuThread, block, thread)
WARPDIFF_FIELDS(WatchedByte, region, offset)
WARPDIFF_FIELDS(SiteWrites, site, count, lowest, highest)
WARPDIFF_FIELDS(MemoryId, is_shared, index)
WARPDIFF_FIELDS(ScalarWrite, thread, site, memory, offset, lane_bytes)
WARPDIFF_FIELDS(WriteConflict, elements, first, second)
WARPDIFF_FIELDS(OneSidedWrites, elements, first)
WARPDIFF_FIELDS(DivergentWrite, write, is_atomic, made_on_gpu, emulated_ordinal, gpu_value,
                emulated_value)
WARPDIFF_FIELDS(ExactSum, scalar, terms, sum, tolerance)

void fields(auto& io, Is<GuardDamage> auto& damage) {
  io.block([&] { io(damage.region, damage.offset, damage.changed_bytes); });
}

void fields(auto& io, Is<Stop> auto& stop) {
  io.block([&] {
    io(stop.site, stop.threads, stop.lowest, stop.anchor, stop.index, stop.offset, stop.misaligned);
  });
}

void fields(auto& io, Is<Shaking> auto& shaking) {
  io.block([&] { io(shaking.runs, shaking.deviant_runs, shaking.region, shaking.difference); });
}

void fields(auto& io, Is<WriteComparison> auto& writes) {
  io.block([&] {
    io(writes.byte, writes.sites);
    if (io.has_more()) {
      io(writes.covered_elements, writes.only_on_gpu, writes.only_emulated, writes.conflict,
         writes.divergence);
    }
  });
}

void fields(auto& io, Is<InstrumentedResult> auto& result) {
  io.block([&] {
    io(result.failure, result.stops, result.shaking, result.write_comparisons);
    if (io.has_more()) {
      io(result.conflicts, result.sums, result.changed_regions);
    }
  });
}

namespace {

template <Is<Memory> Result>
void result_fields(auto& io, Result& result, const Memory& before) {
  if constexpr (!std::is_const_v<Result>) {
    result.resize(before.size());
  }
  io.block([&] {
    for (std::size_t region = 0; region < before.size(); ++region) {
      io.changes(result.at(region), before[region]);
    }
  });
}

void outcome_fields(auto& io, Is<GpuOutcome> auto& outcome, const Memory& before) {
  const auto each_result = [&](auto& result) { result_fields(io, result, before); };
  io.block([&] {
    io(outcome.gpu, outcome.status, outcome.error_code, outcome.error_name, outcome.completed_runs);
    io.list(outcome.results, each_result, GpuOutcome::max_results);
    io(outcome.guard_damage);
    if (io.has_more()) {
      io(outcome.instrumented);
    }
  });
}

}  // namespace

void write_outcome(Writer& writer, const GpuOutcome& outcome, const Memory& before) {
  outcome_fields(writer, outcome, before);
}

GpuOutcome read_outcome(Reader& reader, const Memory& before) {
  GpuOutcome outcome;
  outcome_fields(reader, outcome, before);
  for (const GuardDamage& damage : outcome.guard_damage) {
    require_below(damage.region, before.size());
  }
  if (const Shaking& shaking = outcome.instrumented.shaking;
      !shaking.difference.empty() && shaking.region >= before.size()) {
    throw Malformed("it tells of a buffer that the launch does not have");
  }
  for (const std::size_t region : outcome.instrumented.changed_regions) {
    require_below(region, before.size());
  }
  if (outcome.status == Status::completed && outcome.results.empty()) {
    throw Malformed("it holds no result for a launch that completed");
  }
  return outcome;
}

}  // namespace warpdiff::detail::device
