// Threads that stop with no bad access: a failed assertion, a stack that is too small, or
// something that the emulator cannot run.

#include <fmt/core.h>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

Fact fact_for(const fault::Assertion& assertion) {
  if (!assertion.condition.empty()) {
    return fact::AssertFailed{std::string(assertion.condition)};
  }
  return fact::Trapped{std::string(assertion.reason)};
}

class StopCheck final : public Observer {
 public:
  explicit StopCheck(FindingCollector& collector) : collector_(collector) {}

  void on_fault(const Thread& thread, CodeAddress site, const Fault& fault) override {
    const auto add = [&](Kind kind, Severity severity, auto make_finding) {
      collector_.add({.kind = kind, .sites = {site}, .severity = severity}, thread, [&] {
        return Draft{make_finding(), {raw_access(thread, site)}};
      });
    };
    if (const auto* assertion = std::get_if<fault::Assertion>(&fault)) {
      add(Kind::assertion, Severity::error,
          [&] { return Diagnostic{.fact = fact_for(*assertion)}; });
    } else if (const auto* overflow = std::get_if<fault::StackOverflow>(&fault)) {
      add(Kind::stack_overflow, Severity::error, [&] {
        return Diagnostic{
            .fact =
                fmt::format("calls {} deep need {} bytes of stack, and a GPU thread has {}",
                            thread.calls.size() + 1, overflow->needed_bytes, overflow->limit_bytes),
            .help = "turn the recursion into a loop, or make its frames smaller"};
      });
    } else if (const auto* unsupported = std::get_if<fault::Unsupported>(&fault)) {
      add(Kind::unsupported, Severity::warning, [&] {
        return Diagnostic{
            .fact = fmt::format("the emulator cannot run {}, so the launch was not checked",
                                unsupported->what),
            .help = "give the code a plain C++ branch under `#ifdef WARPDIFF_EMULATOR`"};
      });
    }
  }

 private:
  FindingCollector& collector_;
};

}  // namespace

std::unique_ptr<Observer> check_stops(FindingCollector& collector) {
  return std::make_unique<StopCheck>(collector);
}

}  // namespace warpdiff::detail
