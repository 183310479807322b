#include "harness/explain/gpu/write_descriptions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/findings/kinds.hpp"
#include "core/findings/phrases.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/explain/gpu/instrumented_kernels.hpp"
#include "harness/explain/gpu/stopped_threads.hpp"
#include "harness/explain/writes/written_scalars.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t most_described_sites = 4;

/// Puts a log's numbers into words. They come from a recording, so none is trusted to be in range.
class Narrator {
 public:
  explicit Narrator(const Job& job) : job_(job), code_(instrumented_kernel(job).code()) {}

  [[nodiscard]] bool knows(const ScalarWrite& write) const {
    const std::size_t memories =
        write.memory.is_shared ? code_.variables.size() : job_.regions.size();
    return write.memory.index < memories && write.lane_bytes != 0;
  }

  [[nodiscard]] Access access_at(const GpuThread& thread, std::size_t site) const {
    return access_of(thread,
                     site < code_.sites.size() ? code_.sites[site] : instrumentation::Site{}, job_);
  }

  [[nodiscard]] Access access_at(const ScalarWrite& write) const {
    Access access = access_at(write.thread, write.site);
    access.memory = memory_name(write.memory);
    access.element = element_of(write, job_.regions);
    return access;
  }

  [[nodiscard]] std::string thread_name(const GpuThread& thread) const {
    return actor_of(access_of(thread, {}, job_));
  }

  /// As in "out[3].w" or "shared tile[17]".
  [[nodiscard]] std::string scalar_name(const ScalarWrite& write) const {
    std::string name =
        fmt::format("{}[{}]", memory_name(write.memory), element_of(write, job_.regions));
    if (write.memory.is_shared) {
      return "shared " + name;
    }
    if (const auto scalar = scalar_at(job_.regions[write.memory.index], write.offset)) {
      name += member_name(*scalar->field, scalar->item);
    }
    return name;
  }

  [[nodiscard]] std::string scalar_name(const WatchedByte& byte) const {
    return scalar_name(ScalarWrite{.memory = {.index = byte.region}, .offset = byte.offset});
  }

  void add_writers(const WriteComparison& log, std::vector<Fact>& sentences) const {
    const std::string name = scalar_name(log.byte);
    if (log.sites.empty()) {
      sentences.push_back(fmt::format("no thread of the GPU wrote {}", name));
    }
    const std::size_t shown = std::min(log.sites.size(), most_described_sites);
    for (const SiteWrites& writes : std::span(log.sites).first(shown)) {
      sentences.push_back(fmt::format("on the GPU, {} was written by {}", name, actors_of(writes)));
    }
    if (shown < log.sites.size()) {
      sentences.push_back("and at " + counted(log.sites.size() - shown, "more place"));
    }
  }

  [[nodiscard]] std::string lone_sentence(const char* side, const OneSidedWrites& writes,
                                          const std::string& actor) const {
    return fmt::format("only {} wrote {} of `{}`, first {} by {}", side,
                       counted(writes.elements, "element"), memory_name(writes.first.memory),
                       scalar_name(writes.first), actor);
  }

  [[nodiscard]] std::string conflict_sentence(const WriteConflict& conflict) const {
    return fmt::format(
        "on the GPU, {} of `{}` had several writers with nothing to order them, first {}: {}, and "
        "{}",
        counted(conflict.elements, "element"), memory_name(conflict.first.memory),
        scalar_name(conflict.first), actor_of(access_at(conflict.first)),
        actor_of(access_at(conflict.second)));
  }

  [[nodiscard]] std::string divergence_sentence(const DivergentWrite& divergence,
                                                const std::optional<Access>& emulated) const {
    const auto deed = [&](const std::string& value, const SourcePlace& place) {
      const char* verb = divergence.is_atomic ? "adds" : "writes";
      return (value.empty() ? "updates it" : fmt::format("{} {}", verb, value)) + at_line(place);
    };
    const std::string on_gpu = divergence.made_on_gpu
                                   ? deed(divergence.gpu_value, access_at(divergence.write).place)
                                   : "leaves it alone";
    const std::string in_emulator =
        emulated ? deed(divergence.emulated_value, emulated->place) : "leaves it alone";
    return fmt::format(
        "the two runs of {} part ways at {}: on the GPU it {}, and in the emulator it {}",
        thread_name(divergence.write.thread), scalar_name(divergence.write), on_gpu, in_emulator);
  }

 private:
  [[nodiscard]] std::string memory_name(MemoryId memory) const {
    return memory.is_shared ? bare_name(code_.variables[memory.index])
                            : job_.regions[memory.index].name;
  }

  [[nodiscard]] std::string actors_of(const SiteWrites& writes) const {
    std::string text = actor_of(access_at(writes.lowest, writes.site));
    if (writes.highest != writes.lowest) {
      text += ", and by other threads up to " + thread_name(writes.highest);
    }
    return writes.count > 1 ? fmt::format("{} ({} in all)", text, counted(writes.count, "write"))
                            : text;
  }

  const Job& job_;
  const instrumentation::InstrumentedPtx& code_;
};

void describe_lone_writes(const Narrator& narrator, const Emulator& emulator,
                          const WriteComparison& log, Diagnostic& mismatch) {
  const auto is_of_region = [&](const std::optional<OneSidedWrites>& writes) {
    return writes && writes->first.memory == MemoryId{.index = log.byte.region};
  };
  if (is_of_region(log.only_on_gpu)) {
    const Access writer = narrator.access_at(log.only_on_gpu->first);
    mismatch.details.push_back(
        narrator.lone_sentence("the GPU", *log.only_on_gpu, actor_of(writer)));
    if (mismatch.accesses.empty()) {
      mismatch.accesses.push_back(writer);
    }
  }
  if (is_of_region(log.only_emulated)) {
    const std::array byte{RegionByte{log.byte.region, log.only_emulated->first.offset}};
    if (const std::optional<Access> writer = emulator.find_writers(byte).front()) {
      mismatch.details.push_back(
          narrator.lone_sentence("the emulator", *log.only_emulated, actor_of(*writer)));
    }
  }
  if (log.covered_elements) {
    mismatch.details.push_back(fmt::format("the write log had room for {}, from {} on",
                                           counted(*log.covered_elements, "element"),
                                           narrator.scalar_name(log.byte)));
  }
}

}  // namespace

void describe_writes(const Job& job, const Emulator& emulator, WriteDiff& diff,
                     const WatchedByte& byte, Diagnostic& mismatch) {
  const std::optional<WriteComparison> log = diff.log_for(byte);
  if (!log) {
    return;
  }
  const Narrator narrator(job);
  narrator.add_writers(*log, mismatch.details);
  describe_lone_writes(narrator, emulator, *log, mismatch);
  if (const std::optional<DivergentWrite>& divergence = log->divergence;
      divergence && narrator.knows(divergence->write)) {
    const std::optional<Access> emulated = diff.emulated_write(*divergence);
    if (emulated.has_value() == divergence->emulated_ordinal.has_value()) {
      mismatch.details.push_back(narrator.divergence_sentence(*divergence, emulated));
    }
  }
  if (log->conflict && narrator.knows(log->conflict->first) &&
      narrator.knows(log->conflict->second)) {
    mismatch.consequences.push_back({Kind::data_race, narrator.conflict_sentence(*log->conflict)});
  }
}

void describe_write_conflict(const Job& job, WriteDiff& diff, Diagnostic& race) {
  const auto region =
      race.accesses.empty()
          ? job.regions.end()
          : std::ranges::find(job.regions, race.accesses.front().memory, &Region::name);
  if (region == job.regions.end()) {
    return;
  }
  if (const std::optional<WriteConflict> conflict =
          diff.conflict_in(region - job.regions.begin())) {
    if (const Narrator narrator(job); narrator.knows(conflict->second)) {
      race.details.push_back(narrator.conflict_sentence(*conflict));
    }
  }
}

Diagnostic wrong_sum_finding(const Job& job, const WriteDiff::WrongSum& sum,
                             const std::string& where) {
  const auto terms = [](const ExactSum& side) {
    return fmt::format("{} whose exact sum is {:.9g}", counted(side.terms, "term"), side.sum);
  };
  return {.kind = Kind::output_mismatch,
          .cause = Cause::unknown,
          .fact = fmt::format("{}, atomics add to {} {}, and in the emulator {}", where,
                              Narrator(job).scalar_name(sum.on_gpu.scalar), terms(sum.on_gpu),
                              terms(sum.emulated)),
          .details = {"no other order or rounding moves the emulator's terms as far"},
          .help = "look for code that only one side compiles"};
}

}  // namespace warpdiff::detail
