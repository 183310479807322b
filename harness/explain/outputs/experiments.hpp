#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "device/gpu.hpp"
#include "emu/emulator.hpp"
#include "harness/compare/residue.hpp"

namespace warpdiff::detail {

/// Runs the launch on the GPU again, as a variant builds it.
using RunVariant = std::function<GpuAnswer(const Variant&)>;

/// Further runs of a launch, each with one thing changed: its build on the GPU, or its maths
/// functions in the emulator. Each is run once, when it is first needed.
class Experiments {
 public:
  Experiments(const Job& job, const Emulator& emulator, const Emulation& checked,
              RunVariant run_variant)
      : job_(job), emulator_(emulator), checked_(checked), run_variant_(std::move(run_variant)) {}

  const GpuAnswer& answer_for(const Variant& variant);
  /// Those of a region's differences that no nudge of the maths functions reproduces.
  Residue not_reached_by_nudges(std::size_t region, const Residue& differences);
  /// Those that rounding cannot be behind, since they outlast contraction and are beyond the errors
  /// of the maths functions. None, where the launch may round in other ways as well.
  Residue surely_not_rounding(std::size_t region, const Residue& differences);

 private:
  [[nodiscard]] const Variant* find_variant(Cause cause) const;
  [[nodiscard]] bool may_round_in_other_ways() const;
  const Emulation& nudged(std::size_t trial);

  const Job& job_;
  const Emulator& emulator_;
  const Emulation& checked_;
  RunVariant run_variant_;
  std::map<const Variant*, GpuAnswer> answers_;
  std::vector<Emulation> nudged_;
};

}  // namespace warpdiff::detail
