// C++ leaves open in which order a call's arguments are evaluated, and g++ and nvcc choose
// differently. What then goes wrong in the run from source says nothing about the GPU.

#include <algorithm>

#include "core/findings/facts/kernel_memory.hpp"
#include "core/findings/facts/outputs.hpp"
#include "core/findings/phrases.hpp"
#include "core/ptx/reach.hpp"
#include "core/ptx/source_lines.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Whether the error is one that a wrong argument can cause, and that nvcc's code would show too.
/// nvcc may optimise away a race, a divergent barrier or a read of unset memory.
bool shows_in_ptx(const Diagnostic& error) {
  using Of = fact::OutOfBounds::Of;
  if (const auto* outside = error.fact.as<fact::OutOfBounds>()) {
    return outside->of == Of::object || outside->of == Of::dynamic_shared;
  }
  if (const auto* pointer = error.fact.as<fact::InvalidPointer>()) {
    return pointer->is != fact::InvalidPointer::Is::ended_local;
  }
  return error.kind == Kind::assertion || error.kind == Kind::misaligned;
}

bool results_differ(const Runs& runs) {
  for (std::size_t region = 0; runs.second_opinion && region < runs.job.regions.size(); ++region) {
    if (runs.compare(region, runs.emulated(region),
                     runs.second_opinion->emulation.memory.bytes[region])) {
      return true;
    }
  }
  return false;
}

/// One such expression in a function of which the kernel's PTX has code, or null.
const UnorderedEffects* find_expression(const Job& job) {
  const std::vector<UnorderedEffects>& all = job.build->unordered_effects;
  const ptx::Module module(job.build->ptx);
  for (const ptx::Function* function :
       ptx::reach_of(module, *module.find_function(job.kernel->gpu_symbol)).functions) {
    ptx::LineTracker lines(module);
    for (const ptx::Statement& statement : function->body) {
      if (!statement.tokens.front().is(".loc")) {
        continue;
      }
      lines.read(statement.tokens);
      for (const ptx::SourceLine& line : lines.lines()) {
        const auto found = std::ranges::find_if(all, [&](const UnorderedEffects& effects) {
          return line.line >= effects.first_line && line.line <= effects.last_line &&
                 base_name(line.file) == base_name(effects.file);
        });
        if (found != all.end()) {
          return &*found;
        }
      }
    }
  }
  return nullptr;
}

}  // namespace

std::optional<Diagnostic> suspect_evaluation_order(const Runs& runs) {
  if (runs.checked_ptx() || runs.job.build->unordered_effects.empty()) {
    return std::nullopt;
  }
  const Diagnostic* error = nullptr;
  for (const Diagnostic& finding : runs.findings) {
    if (finding.severity == Severity::error && !shows_in_ptx(finding)) {
      return std::nullopt;
    }
    error = error == nullptr && finding.severity == Severity::error ? &finding : error;
  }
  const UnorderedEffects* effects =
      error != nullptr || results_differ(runs) ? find_expression(runs.job) : nullptr;
  if (effects == nullptr) {
    return std::nullopt;
  }
  return Diagnostic{
      .kind = Kind::output_mismatch,
      .severity = Severity::warning,
      .cause = Cause::compilers,
      .fact = fact::EvaluationOrder{{effects->file, effects->line},
                                    error != nullptr ? error->fact.wording().message : ""}};
}

}  // namespace warpdiff::detail::harness
