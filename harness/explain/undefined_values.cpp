#include "harness/explain/undefined_values.hpp"

#include <fmt/core.h>

#include <array>
#include <map>
#include <optional>
#include <string>

#include "harness/compare/comparison.hpp"

namespace warpdiff::detail {
namespace {

/// With the usual stand-ins, each type gets a zero, a large positive value, a large negative one,
/// and -1 or a NaN.
constexpr std::array<std::uint8_t, 3> other_memory_bytes{0x00, 0x7e, 0xff};
constexpr std::array<std::uint8_t, 3> other_lane_bytes{0x7e, poison_byte, 0xff};

class Experiment {
 public:
  Experiment(const Setup& setup, const Emulator& emulator)
      : setup_(setup), emulator_(emulator), usual_(emulator.try_with({})) {}

  /// What changes with the values in a memory's unwritten bytes, as a phrase, if anything does.
  std::optional<std::string> vary_memory(const std::string& name) {
    for (const std::uint8_t byte : other_memory_bytes) {
      if (auto change = change_under({.memory = name, .byte = byte})) {
        return change;
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> vary_absent_lanes() {
    for (const std::uint8_t byte : other_lane_bytes) {
      if (auto change = change_under({.absent_lane = 0x0101010101010101 * std::uint64_t{byte}})) {
        return change;
      }
    }
    return std::nullopt;
  }

 private:
  std::optional<std::string> change_under(UndefinedFill fill) {
    const Trial trial = emulator_.try_with({.fill = std::move(fill)});
    if (trial.run.finished != usual_.run.finished ||
        trial.run.behaviour.faulted != usual_.run.behaviour.faulted) {
      return "how the launch ends";
    }
    for (std::size_t index = 0; index < setup_.uses.size(); ++index) {
      const Region& region = setup_.job.regions[index];
      if (setup_.uses[index].rule.method == Rule::Method::ignored) {
        continue;
      }
      if (const auto mismatch =
              compare_contents(usual_.run.memory.bytes[index], trial.run.memory.bytes[index],
                               region.element, compare::exact())) {
        return fmt::format("`{}[{}]`", region.name, mismatch->first.element);
      }
    }
    if (trial.footprint != usual_.footprint) {
      return "the addresses that the kernel touches";
    }
    if (trial.run.printed != usual_.run.printed) {
      return "what the kernel prints";
    }
    return std::nullopt;
  }

  const Setup& setup_;
  const Emulator& emulator_;
  Trial usual_;
};

}  // namespace

void weigh_undefined_values(const Setup& setup, const Emulator& emulator,
                            std::vector<Diagnostic>& findings) {
  std::optional<Experiment> experiment;
  // By kind and memory, since one experiment answers for every line that reads the same source.
  std::map<std::pair<Kind, std::string>, std::optional<std::string>> changes;
  for (Diagnostic& finding : findings) {
    const bool is_lane = finding.kind == Kind::warp_mask;
    if (finding.severity != Severity::warning ||
        (!is_lane && finding.kind != Kind::uninitialized_read)) {
      continue;
    }
    if (!experiment) {
      experiment.emplace(setup, emulator);
    }
    const std::string& memory = finding.accesses.front().memory;
    const auto [known, is_new] = changes.try_emplace({finding.kind, memory});
    std::optional<std::string>& change = known->second;
    if (is_new) {
      change = is_lane ? experiment->vary_absent_lanes() : experiment->vary_memory(memory);
    }
    if (change) {
      finding.severity = Severity::error;
      finding.details.push_back(
          fmt::format("the value matters: another in its place changes {}", *change));
    } else {
      finding.details.emplace_back("other values in its place change no result and no address");
    }
  }
}

}  // namespace warpdiff::detail
