// The runs that check local variables.

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include "emu/pass.hpp"
#include "emu/ptx/ptx_block.hpp"

namespace warpdiff::detail::emu {
namespace {

bool misuses_local(const Diagnostic& finding) {
  const auto* outside = finding.fact.as<fact::OutOfBounds>();
  const auto* pointer = finding.fact.as<fact::InvalidPointer>();
  return (outside != nullptr && outside->of == fact::OutOfBounds::Of::local_variable) ||
         (pointer != nullptr && pointer->is == fact::InvalidPointer::Is::ended_local);
}

}  // namespace

std::optional<CheckedEmulation> Emulator::run_locals_build(std::size_t workers,
                                                           Schedule schedule) const {
  const Build* build = runs_ptx_ ? nullptr : twin_build(job_, job_.image->locals_builds);
  if (build == nullptr) {
    return std::nullopt;
  }
  const Job job = with_build(job_, *build);
  if (job.regions.size() != job_.regions.size()) {
    return std::nullopt;
  }
  const SourceExecutor executor(*build, invoke_, stacks_);
  std::deque<WorkerChecks> checks;
  std::vector<Observers> observers;
  for (std::size_t worker = 0; worker < workers; ++worker) {
    observers.push_back(checks.emplace_back(job_, slot_history_, false, nullptr).observers());
  }
  RunSettings settings = repeat_settings();
  settings.schedule = schedule;
  const DeviceMemory memory(job, executor, settings.fill, DeviceMemory::Use::trial, workers_);
  CheckedEmulation result{
      emulation_of(executor.execute(job, memory, settings, observers), job, executor, memory)};
  FindingCollector collector;
  for (WorkerChecks& own : checks) {
    collector.merge(std::move(own.collector));
  }
  std::ranges::copy_if(collector.findings(job, executor), std::back_inserter(result.findings),
                       misuses_local);
  return result;
}

void Emulator::check_locals(CheckedEmulation& result) const {
  // An overrun of a local can spoil any pointer on the stack, and a dangling one reads anything.
  const auto may_follow = [](const Diagnostic& finding) {
    return misuses_local(finding) || finding.kind == Kind::invalid_pointer;
  };
  const Build* build = runs_ptx_ ? nullptr : twin_build(job_, job_.image->locals_builds);
  if (build == nullptr ||
      !(find_kernel(*build, job_.kernel->name)->has_guarded_locals ||
        result.run.behaviour.made_calls) ||
      (result.run.behaviour.faulted && std::ranges::none_of(result.findings, may_follow))) {
    return;
  }
  const auto locals = run_locals_build(depends_on_timing_ ? 1 : workers_, settings_.schedule);
  if (locals && !locals->findings.empty()) {
    std::erase_if(result.findings, may_follow);
    result.findings.insert(result.findings.begin(), locals->findings.begin(),
                           locals->findings.end());
    result.run.behaviour.faulted = true;
  }
}

std::optional<Memory> Emulator::try_with_zeroed_locals() const {
  auto locals = run_locals_build(depends_on_timing_ ? 1 : workers_, Schedule::forward);
  return locals && locals->run.completed() ? std::optional(std::move(locals->run.memory.bytes))
                                           : std::nullopt;
}

// An unset value can cancel, as where CUB's exclusive sum subtracts a thread's own input again.
// It may also choose what is loaded and then dropped, as in Thrust's set operations.
void Emulator::drop_harmless_unset_locals(std::vector<Diagnostic>& findings) const {
  const auto is_unset = [](const Diagnostic& finding) {
    return finding.fact.is<fact::UnsetLocal>();
  };
  if (std::ranges::none_of(findings, is_unset)) {
    return;
  }
  const auto try_byte = [&](std::uint8_t byte) {
    return try_with({.fill = {.memory = std::string(LocalMemory::object().name), .byte = byte}});
  };
  const Trial zeroed = try_byte(0);
  // These give every type a large positive value, a large negative one, and an odd one.
  for (const std::uint8_t byte : {0x7e, 0xfe, 0x01}) {
    const Trial other = try_byte(byte);
    if (!other.run.completed() || other.run.memory.bytes != zeroed.run.memory.bytes ||
        other.run.printed != zeroed.run.printed) {
      return;
    }
  }
  std::erase_if(findings, is_unset);
}

}  // namespace warpdiff::detail::emu
