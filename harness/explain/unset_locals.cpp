// Finds results that come from a local variable that was never set. The checked build fills such a
// variable with a pattern, and the locals build with zeros. nvcc does neither, so the locals build
// needs to run only where nvcc's result is not the source's.

#include <algorithm>

#include "core/findings/facts/kernel_memory.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

bool nvcc_disagrees(const Runs& runs, const Comparison& comparison, std::size_t region) {
  const auto differs = [&](const Memory& other) {
    return runs.compare(region, runs.emulated(region), other[region]).has_value();
  };
  if (runs.second_opinion) {
    return differs(runs.second_opinion->emulation.memory.bytes);
  }
  return comparison.gpu_results && std::ranges::any_of(*comparison.gpu_results, differs);
}

/// Storing a struct with an unset member is common and harmless. So is a copy into raw bytes.
bool is_wide_scalar(const Layout& element) {
  return element.size > 2 && element.fields.size() == 1 && element.fields.front().count == 1;
}

}  // namespace

std::optional<Diagnostic> find_unset_local(OrderExperiments& order, const Runs& runs,
                                           const Comparison& comparison) {
  std::optional<Memory> zeroed;
  for (std::size_t region = 0; region < runs.job.regions.size(); ++region) {
    if (!nvcc_disagrees(runs, comparison, region)) {
      continue;
    }
    zeroed = zeroed ? zeroed : runs.emulator->try_with_zeroed_locals();
    if (!zeroed) {
      break;
    }
    const Contents& own = runs.emulated(region);
    const Contents& other = (*zeroed)[region];
    const Layout& element = runs.element(region);
    UnexplainedDifferences differences(own, other, element);
    if (!is_wide_scalar(element)) {
      differences = differences.not_copied_from(unset_local_byte);
    }
    const std::optional<Mismatch> mismatch = differences.beyond_coarse_tolerance().mismatch();
    if (!mismatch || order.may_explain(region, other) || may_store_addresses(runs.job)) {
      continue;
    }
    Diagnostic finding = mismatch_finding(runs, region, {.mismatch = *mismatch}, own, other);
    return Diagnostic{.kind = Kind::uninitialized_read,
                      .fact = fact::UnsetLocal{{finding.memory, false, mismatch->first.element,
                                                mismatch->first.member}},
                      .count = finding.count,
                      .accesses = std::move(finding.accesses),
                      .memory = finding.memory};
  }
  return std::nullopt;
}

}  // namespace warpdiff::detail::harness
