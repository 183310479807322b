#include "harness/pipeline/policy.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/findings/facts/common.hpp"
#include "core/findings/facts/kernel_memory.hpp"
#include "core/findings/facts/outputs.hpp"
#include "core/findings/pictures.hpp"
#include "harness/pipeline/stages.hpp"

namespace warpdiff::detail::harness {
namespace {

/// How well a finding explains other things that went wrong. 0 means not at all.
int weight_of(const Diagnostic& finding) {
  if (finding.kind == Kind::timeout) {
    return finding.severity == Severity::note ? 0 : 1;
  }
  if (finding.severity != Severity::error) {
    return 0;
  }
  switch (finding.kind) {
    case Kind::output_mismatch:
    case Kind::unwritten_output:
    case Kind::gpu_nondeterminism:
    case Kind::error_mismatch:
      return 0;
    case Kind::data_race:
    case Kind::uninitialized_read:
    case Kind::undefined_arithmetic:
      return 2;
    default:
      return 3;
  }
}

/// Whether a finding of this kind is known to end a launch with this status on a GPU.
bool can_cause(Kind kind, Status status) {
  switch (kind) {
    case Kind::invalid_launch:
      return status == Status::invalid_launch;
    case Kind::assertion:
      return status == Status::aborted;
    case Kind::misaligned:
      return status == Status::misaligned_address;
    case Kind::out_of_bounds:
    case Kind::invalid_pointer:
    case Kind::stack_overflow:
      return status != Status::completed && status != Status::invalid_launch &&
             status != Status::timed_out;
    case Kind::warp_mask:
    case Kind::barrier_divergence:
      return status == Status::illegal_instruction || status == Status::timed_out;
    case Kind::deadlock:
    case Kind::timeout:
      return status == Status::timed_out;
    default:
      return false;
  }
}

bool same_line(const Access& first, const Access& second) {
  return first.place.line == second.place.line && first.place.file == second.place.file;
}

/// Whether a warning or note from the emulator is only a side effect of the error `origin`.
bool follows_from(const Diagnostic& secondary, const Diagnostic& origin) {
  const Access& own = secondary.accesses.front();
  const auto at_same_line = [&](const Access& other) { return same_line(own, other); };
  switch (secondary.kind) {
    case Kind::uninitialized_read:
      // A read that races with a write is uninitialised whenever the write comes second.
      return origin.cause == Cause::uninitialized_pointer ||
             (origin.kind == Kind::data_race && origin.accesses.front().memory == own.memory &&
              std::ranges::any_of(origin.accesses, at_same_line));
    case Kind::undefined_arithmetic:
      return origin.kind == Kind::out_of_bounds && origin.cause != Cause::none &&
             at_same_line(origin.accesses.back());
    case Kind::warp_mask:
      return origin.kind == Kind::warp_mask && std::ranges::any_of(origin.accesses, at_same_line);
    default:
      return false;
  }
}

bool assumes_lock_step(const Diagnostic& finding) {
  const auto* race = finding.fact.as<fact::DataRace>();
  return race != nullptr && race->flaw == fact::DataRace::Flaw::assumes_lock_step;
}

/// Whether a finding of any severity has the same cause as the error `origin`, and the same cure.
bool shares_cause(const Diagnostic& secondary, const Diagnostic& origin) {
  if (origin.accesses.empty() || secondary.accesses.empty()) {
    return false;
  }
  const bool is_same_memory = origin.accesses.front().memory == secondary.accesses.front().memory;
  const auto* race = secondary.fact.as<fact::DataRace>();
  // Once warps pair up different barriers, none of the later ones orders what it was meant to.
  if (origin.kind == Kind::barrier_divergence) {
    const auto* read = secondary.fact.as<fact::UninitializedRead>();
    return secondary.kind == Kind::barrier_divergence ||
           (read != nullptr && read->memory.is_shared) ||
           (race != nullptr && race->memory.is_shared);
  }
  if (secondary.kind == Kind::uninitialized_read) {
    return follows_from(secondary, origin) || (assumes_lock_step(origin) && is_same_memory);
  }
  return assumes_lock_step(origin) && race != nullptr && is_same_memory &&
         race->apart == fact::DataRace::Apart::by_lane;
}

/// Makes each secondary finding a consequence of its origin. A suppressed origin takes no
/// consequences, since the suppression would then hide both findings.
void merge_secondary(std::vector<Diagnostic>& raw, std::span<const Suppression> suppressions) {
  // Going backwards keeps the first of several findings that could each stand for the others.
  for (std::size_t index = raw.size(); index-- > 0;) {
    const Diagnostic& finding = raw[index];
    const bool is_lesser = finding.severity != Severity::error && !finding.accesses.empty();
    const auto origin = std::ranges::find_if(raw, [&](const Diagnostic& other) {
      return &other != &finding && other.severity == Severity::error &&
             ((is_lesser && follows_from(finding, other)) || shares_cause(finding, other)) &&
             !is_suppressed(other, suppressions);
    });
    if (origin == raw.end()) {
      continue;
    }
    // One example of each kind is enough.
    std::erase_if(origin->consequences, [&](const Symptom& known) {
      return known.kind == finding.kind && known.fact.is<fact::InEmulator>();
    });
    if (finding.kind != origin->kind) {
      origin->consequences.push_back({finding.kind, fact::InEmulator{finding.fact}});
    }
    raw.erase(raw.begin() + static_cast<std::ptrdiff_t>(index));
  }
}

/// Makes a warning about an undefined value an error, if an experiment showed that the value
/// matters.
void weigh_undefined_values(std::vector<Diagnostic>& raw) {
  for (const Diagnostic& experiment : raw) {
    const auto* effect = experiment.fact.as<fact::UndefinedValueEffect>();
    if (effect == nullptr) {
      continue;
    }
    const bool matters = effect->matters();
    for (Diagnostic& read : raw) {
      if (read.kind == experiment.kind && read.severity == Severity::warning &&
          read.accesses.front().memory == experiment.memory) {
        read.details.push_back(experiment.fact);
        read.severity = matters ? Severity::error : Severity::warning;
      }
    }
  }
  std::erase_if(
      raw, [](const Diagnostic& finding) { return finding.fact.is<fact::UndefinedValueEffect>(); });
}

/// Takes the raw findings in order, and merges each into an earlier finding or lets it stand alone.
class Merger {
 public:
  explicit Merger(std::span<const Suppression> suppressions) : suppressions_(suppressions) {}

  void add(Diagnostic finding) {
    const Fact fact = finding.fact;
    if (fact.is<fact::GpuBadAccess>()) {
      add_bad_access(std::move(finding));
    } else if (const auto* completed = fact.as<fact::GpuCompleted>()) {
      add_completion(completed->gpu);
    } else if (const auto* failure = fact.as<fact::GpuLaunchFailed>()) {
      add_failure(std::move(finding), *failure);
    } else if (fact.is<fact::GpuTrap>()) {
      add_trap(std::move(finding));
    } else if (fact.is<fact::GuardOverwritten>()) {
      add_guard_damage(std::move(finding));
    } else if (fact.is<fact::DelayedRuns>() || fact.is<fact::UnorderedGpuWrites>()) {
      if (Diagnostic* origin = primary()) {
        origin->details.push_back(fact);
      }
    } else if (finding.kind == Kind::output_mismatch) {
      add_symptom(std::move(finding));
    } else {
      add_alone(std::move(finding));
    }
  }

  Findings take() { return std::move(findings_); }

 private:
  Diagnostic* primary() { return const_cast<Diagnostic*>(findings_.primary()); }

  bool has_primary_error() {
    return primary() != nullptr && primary()->severity == Severity::error;
  }

  Diagnostic* find_kept(auto fits) {
    const auto found = std::ranges::find_if(findings_.kept, fits);
    return found != findings_.kept.end() ? &*found : nullptr;
  }

  void add_alone(Diagnostic finding) {
    (is_suppressed(finding, suppressions_) ? findings_.suppressed : findings_.kept)
        .push_back(std::move(finding));
  }

  /// Merges a finding into the primary finding, if there is one.
  void add_symptom(Diagnostic symptom) {
    if (Diagnostic* origin = primary()) {
      origin->consequences.push_back({symptom.kind, std::move(symptom.fact)});
      std::ranges::move(symptom.consequences, std::back_inserter(origin->consequences));
      add_pictures(*origin, pictures_of(symptom));
    } else {
      add_alone(std::move(symptom));
    }
  }

  void add_bad_access(Diagnostic finding) {
    const Access on_gpu = finding.accesses.front();
    const auto is_same_access = [&](const Diagnostic& other) {
      const bool is_bad_access = other.kind == Kind::out_of_bounds ||
                                 other.kind == Kind::invalid_pointer ||
                                 other.kind == Kind::misaligned;
      if (!is_bad_access || other.accesses.empty()) {
        return false;
      }
      const Access& access = other.accesses.front();
      return same_line(access, on_gpu) &&
             (access.memory == on_gpu.memory || access.memory.empty() || on_gpu.memory.empty());
    };
    if (Diagnostic* same = find_kept(is_same_access)) {
      same->consequences.push_back({same->kind, std::move(finding.fact)});
    } else if (std::ranges::any_of(findings_.suppressed, is_same_access)) {
      return;
    } else if (has_primary_error()) {
      // The known bug may have caused this access, directly or by stopping another thread.
      add_symptom({.kind = finding.kind, .fact = finding.fact});
    } else {
      add_alone(std::move(finding));
    }
  }

  /// Adds that the launch completed on the GPU, if the primary finding is of a kind that can end a
  /// launch.
  void add_completion(const fact::WhichGpu& gpu) {
    Diagnostic* origin = primary();
    if (origin == nullptr) {
      return;
    }
    const Kind kind = origin->kind;
    const bool hung = kind == Kind::timeout || kind == Kind::deadlock;
    if (kind == Kind::assertion || kind == Kind::invalid_launch) {
      origin->consequences.push_back({Kind::error_mismatch, fact::GpuCompleted{gpu}});
    } else if (hung || can_cause(kind, Status::misaligned_address)) {
      origin->consequences.push_back({kind, fact::GpuCompleted{gpu, hung}});
    }
  }

  void add_failure(Diagnostic finding, fact::GpuLaunchFailed failure) {
    const auto explains = [&](const Diagnostic& other) {
      return (other.severity == Severity::error || other.kind == Kind::timeout) &&
             can_cause(other.kind, failure.status);
    };
    if (failure.status != Status::timed_out &&
        std::ranges::any_of(findings_.suppressed, explains)) {
      failure.may_follow_suppressed = true;
      add_alone({.kind = Kind::unsupported, .severity = Severity::warning, .fact = failure});
    } else if (const Diagnostic* origin = find_kept(explains)) {
      finding.kind = origin->kind;
      add_symptom(std::move(finding));
    } else if (has_primary_error()) {
      add_symptom(std::move(finding));
    } else {
      add_alone(std::move(finding));  // A time-out in the emulator must not hide a fault.
    }
  }

  /// Names the thread that trapped on the GPU, in the finding that accounts for the failed launch.
  void add_trap(Diagnostic trap) {
    Diagnostic* origin = find_kept([](const Diagnostic& other) {
      return other.kind == Kind::assertion || other.kind == Kind::error_mismatch;
    });
    if (origin != nullptr) {
      origin->consequences.push_back({origin->kind, std::move(trap.fact)});
      if (origin->accesses.empty()) {
        origin->accesses = std::move(trap.accesses);
      }
    }
  }

  void add_guard_damage(Diagnostic finding) {
    if (findings_.has_suppressed_error(Kind::out_of_bounds, finding.memory)) {
      return;
    }
    if (has_primary_error() && !primary()->accesses.empty()) {
      add_symptom(std::move(finding));
    } else {
      add_alone(std::move(finding));
    }
  }

  std::span<const Suppression> suppressions_;
  Findings findings_;
};

/// A suppressed finding may still have stopped threads or the whole launch. A report that is
/// otherwise clean must then say what was not checked.
void report_incomplete(std::vector<Diagnostic>& kept, const emu::Emulation& emulation) {
  using Why = fact::NotEmulated::Why;
  if (verdict_of(kept) != Verdict::clean) {
    return;
  }
  if (!emulation.finished) {
    kept.push_back({.kind = Kind::unsupported,
                    .severity = Severity::warning,
                    .fact = fact::NotEmulated{Why::launch_stopped_at_allowed_finding}});
  } else if (emulation.behaviour.faulted) {
    kept.push_back({.kind = Kind::unsupported,
                    .severity = Severity::note,
                    .fact = fact::NotEmulated{Why::threads_stopped_at_allowed_finding}});
  }
}

}  // namespace

const Diagnostic* Findings::primary() const {
  const auto best = std::ranges::max_element(kept, {}, weight_of);
  return best != kept.end() && weight_of(*best) != 0 ? &*best : nullptr;
}

bool Findings::has_suppressed_error(Kind kind, const std::string& memory) const {
  return std::ranges::any_of(suppressed, [&](const Diagnostic& finding) {
    return finding.kind == kind && finding.severity == Severity::error &&
           !finding.accesses.empty() && finding.accesses.front().memory == memory;
  });
}

Findings merge_and_suppress(std::vector<Diagnostic> raw,
                            std::span<const Suppression> suppressions) {
  merge_secondary(raw, suppressions);
  weigh_undefined_values(raw);
  Merger merger(suppressions);
  for (Diagnostic& finding : raw) {
    merger.add(std::move(finding));
  }
  return merger.take();
}

Findings apply_policy(std::vector<Diagnostic> raw, const Runs& runs) {
  Findings findings = merge_and_suppress(std::move(raw), runs.plan.suppressions);
  if (std::optional<Diagnostic> warning = runs.no_gpu ? warning_for(*runs.no_gpu) : std::nullopt) {
    findings.kept.push_back(*std::move(warning));
  }
  if (!runs.ran_on_gpu_alone()) {
    report_incomplete(findings.kept, runs.emulation);
  }
  for (Diagnostic& finding : findings.kept) {
    settle_severity(finding, runs.plan.options);
  }
  return findings;
}

bool is_suppressed(const Diagnostic& finding, std::span<const Suppression> suppressions) {
  return std::ranges::any_of(
      suppressions, [&](const Suppression& suppression) { return matches(suppression, finding); });
}

void settle_severity(Diagnostic& finding, const Options& options) {
  if (options.warnings_fail && finding.severity == Severity::warning &&
      !is_inconclusive(finding.kind)) {
    finding.severity = Severity::error;
  }
}

std::optional<Diagnostic> warning_for(const fact::NoGpu& no_gpu) {
  using Why = fact::NoGpu::Why;
  const Why why = no_gpu.why;
  if (why == Why::launch_not_run || why == Why::turned_off || why == Why::none_found) {
    return std::nullopt;
  }
  if (why == Why::holds_addresses || why == Why::needs_heap) {
    return Diagnostic{.kind = Kind::gpu_unavailable, .severity = Severity::note, .fact = no_gpu};
  }
  const bool is_recording = why == Why::unusable_recording || why == Why::cannot_record;
  return Diagnostic{.kind = is_recording ? Kind::unusable_recording : Kind::gpu_unavailable,
                    .severity = Severity::warning,
                    .fact = no_gpu};
}

}  // namespace warpdiff::detail::harness
