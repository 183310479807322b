#include "harness/explain/outputs/outputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/findings/kinds.hpp"
#include "core/findings/phrases.hpp"
#include "harness/compare/mismatch_map.hpp"
#include "harness/compare/scalars.hpp"
#include "harness/compare/unwritten.hpp"
#include "harness/explain/gpu/write_descriptions.hpp"

namespace warpdiff::detail {
namespace {

std::string name_of(const Region& region, const Difference& difference) {
  return fmt::format("{}[{}]{}", region.name, difference.element, difference.member);
}

std::string list_of(const Unwritten& unwritten) {
  std::string list;
  for (const ElementRange& range : unwritten.ranges) {
    list += list.empty() ? "" : ", ";
    list += range.first == range.last ? std::to_string(range.first)
                                      : fmt::format("{} to {}", range.first, range.last);
  }
  return unwritten.more_ranges ? list + " and more" : list;
}

}  // namespace

OutputDiff::OutputDiff(const GpuSide& gpu_side, const Emulator& emulator, const Emulation& checked,
                       Findings& findings)
    : gpu_side_(gpu_side),
      setup_(gpu_side.setup()),
      emulator_(emulator),
      checked_(checked),
      findings_(findings),
      sensitivity_(setup_.job, emulator, checked),
      excuses_(setup_, emulator, checked, sensitivity_),
      causes_(setup_, emulator, checked, sensitivity_,
              [&gpu_side](const Variant& variant) { return gpu_side.run_variant(variant); }) {}

std::optional<Mismatch> OutputDiff::compare(std::size_t region, const Contents& left,
                                            const Contents& right) const {
  return compare_contents(left, right, setup_.job.regions[region].element,
                          setup_.uses[region].rule);
}

Diagnostic OutputDiff::mismatch_finding(std::size_t region, const Mismatch& mismatch,
                                        const Contents& left, const Contents& right,
                                        const std::string& where, const char* other) const {
  const Region& memory = setup_.job.regions[region];
  const auto values = [&](const Difference& difference) {
    return fmt::format("{}: {} in the emulator, {} {}", name_of(memory, difference),
                       difference.left, difference.right, other);
  };
  Diagnostic finding{
      .kind = Kind::output_mismatch,
      .fact =
          fmt::format("{}, `{}` differs in {} of {}, first {}", where, memory.name, mismatch.count,
                      counted(mismatch.total, "element"), values(mismatch.first)),
      .count = mismatch.count};
  if (mismatch.worst.offset != mismatch.first.offset) {
    finding.details.push_back("worst " + values(mismatch.worst));
  }
  add_pictures(
      finding,
      {.maps = {map_of_mismatch(memory, setup_.uses[region].rule, mismatch, left, right)}});
  return finding;
}

void OutputDiff::name_writers(Diagnostic& finding, std::size_t region,
                              const Mismatch& mismatch) const {
  if (!has_hooks(*setup_.job.build)) {
    return;
  }
  std::vector<RegionByte> bytes{{region, mismatch.first.offset}};
  if (mismatch.worst.element != mismatch.first.element) {
    bytes.push_back({region, mismatch.worst.offset});
  }
  const std::vector<std::optional<Access>> writers = emulator_.find_writers(bytes);
  for (const std::optional<Access>& writer : writers) {
    if (writer) {
      finding.accesses.push_back(*writer);
    }
  }
  if (!writers.front()) {
    const Region& memory = setup_.job.regions[region];
    finding.details.push_back(
        fmt::format("no thread of the emulator wrote {}", name_of(memory, mismatch.first)));
  }
  add_pictures(finding, {.involved = emulator_.find_writing_threads(region, mismatch.elements)});
}

bool OutputDiff::races_are_allowed_in(std::size_t region) const {
  return findings_.has_excused(Kind::data_race, setup_.job.regions[region].name);
}

std::optional<Mismatch> OutputDiff::variation_in(std::size_t region, const GpuOutcome& gpu) const {
  for (const Memory& result : gpu.results) {
    if (auto change = compare(region, gpu.results.front()[region], result[region])) {
      return change;
    }
  }
  return std::nullopt;
}

void OutputDiff::note_variation(Diagnostic& finding, std::size_t region,
                                const GpuOutcome& gpu) const {
  if (const std::optional<Mismatch> change = variation_in(region, gpu)) {
    finding.consequences.push_back(
        {Kind::gpu_nondeterminism,
         fmt::format("the GPU's {} runs disagree with each other, first at {}: {} and {}",
                     gpu.completed_runs, name_of(setup_.job.regions[region], change->first),
                     change->first.left, change->first.right)});
  }
}

void OutputDiff::against_gpu(GpuOutcome& gpu, const std::string& where) {
  write_diff_.emplace(gpu_side_, gpu, emulator_, checked_);
  for (std::size_t region = 0; region < setup_.uses.size(); ++region) {
    if (!races_are_allowed_in(region)) {
      diff_region(region, gpu, where);
    }
  }
  if (Diagnostic* race = findings_.culprit(); race != nullptr && race->kind == Kind::data_race) {
    describe_write_conflict(setup_.job, *write_diff_, *race);
  }
  note_changes_by_instrumentation(gpu, where);
}

void OutputDiff::note_changes_by_instrumentation(const GpuOutcome& gpu, const std::string& where) {
  const auto is_error = [](const Diagnostic& finding) {
    return finding.severity == Severity::error;
  };
  if (std::ranges::any_of(findings_.kept(), is_error) || !findings_.excused().empty() ||
      checked_.behaviour.read_clock) {
    return;
  }
  for (const std::size_t region : gpu.instrumented.changed_regions) {
    if (setup_.uses[region].rule.method != Rule::Method::ignored &&
        !excuses_.order_matters(region)) {
      findings_.add({.kind = Kind::unsupported,
                     .severity = Severity::note,
                     .fact = fmt::format("{}, the witness left other values in `{}` than the "
                                         "plain image, so it may have checked other addresses",
                                         where, setup_.job.regions[region].name)});
      return;
    }
  }
}

std::optional<Diagnostic> OutputDiff::check_sums(std::size_t region, const GpuOutcome& gpu,
                                                 const std::string& where) {
  const Job& job = setup_.job;
  // No rerun of the emulator shows what fast math does to a term.
  const bool has_fast_math = std::ranges::count(job.build->recipe.variants,
                                                to_string(Cause::fast_math), &Variant::cause) != 0;
  if (!checked_.behaviour.used_atomics || checked_.behaviour.read_clock || has_fast_math ||
      !is_standard(setup_.uses[region].rule) || !has_floats(job.regions[region].element) ||
      !findings_.excused().empty()) {
    return std::nullopt;
  }
  const auto is_same = [&](const Memory& result) {
    return result[region] == checked_.memory.bytes[region];
  };
  if (std::ranges::all_of(gpu.results, is_same)) {
    return std::nullopt;
  }
  const std::optional<WriteDiff::WrongSum> sum = write_diff_->wrong_sum_in(region);
  if (!sum) {
    return std::nullopt;
  }
  Diagnostic finding = wrong_sum_finding(job, *sum, where);
  const RegionByte byte{region, sum->on_gpu.scalar.offset};
  if (const std::optional<Access> writer = emulator_.find_writers({&byte, 1}).front()) {
    finding.accesses.push_back(*writer);
  }
  describe_writes(job, emulator_, *write_diff_, sum->on_gpu.scalar, finding);
  return finding;
}

std::optional<Diagnostic> OutputDiff::symptom_in(std::size_t region, const Contents& result,
                                                 const std::string& where) const {
  if (const auto mismatch = compare(region, checked_.memory.bytes[region], result)) {
    return mismatch_finding(region, *mismatch, checked_.memory.bytes[region], result, where,
                            "on the GPU");
  }
  return std::nullopt;
}

std::optional<Diagnostic> OutputDiff::judge(std::size_t region, const Contents& result,
                                            const GpuOutcome& gpu, const std::string& where) {
  const bool has_standard_rule = is_standard(setup_.uses[region].rule);
  const Residue differences = causes_.notable(region, result);
  if (has_standard_rule && differences.empty()) {
    return std::nullopt;
  }
  const std::optional<Mismatch> by_rule = compare(region, checked_.memory.bytes[region], result);
  const std::optional<Mismatch> notable = has_standard_rule ? differences.mismatch() : by_rule;
  if (!notable) {
    return std::nullopt;
  }
  Diagnosis diagnosis;
  if (const std::optional<Excuses::Excuse> excuse = excuses_.find(region, result)) {
    if (!by_rule) {
      return std::nullopt;
    }
    diagnosis = {excuse->cause, Severity::note, *by_rule, {excuse->explanation}};
  } else if (differences.empty() || variation_in(region, gpu)) {
    // Where runs of the same code disagree, an experiment might agree by chance.
    diagnosis = undiagnosed(*notable);
  } else {
    diagnosis = causes_.diagnose(region, differences);
  }
  const Mismatch& shown = has_standard_rule ? diagnosis.mismatch : *notable;
  Diagnostic finding =
      mismatch_finding(region, shown, checked_.memory.bytes[region], result, where, "on the GPU");
  finding.severity = diagnosis.severity;
  finding.cause = diagnosis.cause;
  finding.details.insert(finding.details.end(), diagnosis.details.begin(), diagnosis.details.end());
  finding.help = diagnosis.help;
  if (finding.severity == Severity::error) {
    name_writers(finding, region, shown);
    describe_writes(setup_.job, emulator_, *write_diff_, {region, shown.first.offset}, finding);
    consult_reference(finding, region, result);
  }
  return finding;
}

void OutputDiff::diff_region(std::size_t region, const GpuOutcome& gpu, const std::string& where) {
  const std::string& name = setup_.job.regions[region].name;
  const bool has_culprit = findings_.culprit() != nullptr;
  std::optional<Diagnostic> note;
  for (const Memory& result : gpu.results) {
    std::optional<Diagnostic> finding = has_culprit ? symptom_in(region, result[region], where)
                                                    : judge(region, result[region], gpu, where);
    if (finding && finding->severity == Severity::error) {
      note_variation(*finding, region, gpu);
      findings_.add_symptom(std::move(*finding), name);
      return;
    }
    if (!note) {
      note = std::move(finding);
    }
  }
  if (std::optional<Diagnostic> wrong =
          has_culprit ? std::nullopt : check_sums(region, gpu, where)) {
    findings_.add(std::move(*wrong), name);
  } else if (note) {
    findings_.add(std::move(*note), name);
  }
}

void check_unwritten_outputs(const Setup& setup, const Emulation& checked, Findings& findings) {
  for (std::size_t index = 0; index < setup.uses.size(); ++index) {
    const Region& region = setup.job.regions[index];
    const RegionUse& use = setup.uses[index];
    const Contents nothing(region.bytes.size(), 0);
    const Contents& defined = checked.memory.defined[index];
    if (region.variable != nullptr || use.partial || region.defined != nothing ||
        use.rule.method == Rule::Method::ignored ||
        (defined == nothing && !use.passed_for_writing)) {
      continue;
    }
    const Unwritten unwritten = find_unwritten(defined, region.element, region.shape);
    if (unwritten.count != 0) {
      Diagnostic finding{
          .kind = Kind::unwritten_output,
          .severity = Severity::warning,
          .fact = fmt::format("{} of the {} of `{}` were never written: {}", unwritten.count,
                              counted(region.bytes.size() / region.element.size, "element"),
                              region.name, list_of(unwritten)),
          .count = unwritten.count,
          .help = "round the grid up to cover the output, or mark the buffer partial()"};
      add_pictures(finding, {.maps = {{region.name, Mark::unwritten, unwritten.map}}});
      findings.add(std::move(finding), region.name);
    }
  }
}

}  // namespace warpdiff::detail
