#include <warpdiff/harness.hpp>

#include <atomic>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"
#include "harness/context/harness_state.hpp"
#include "harness/context/launch.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff {

detail::HarnessState detail::new_state(Options options) {
  static std::atomic<HarnessId> next_id = 1;
  validate(options);
  HarnessState state{.id = next_id++, .options = std::move(options)};
  if (!state.options.suppressions.empty()) {
    state.suppressions = read_suppressions(state.options.suppressions);
  }
  return state;
}

Harness::Harness() : Harness(Options{}) {}

Harness::Harness(Options options)
    : state_(std::make_unique<detail::HarnessState>(detail::new_state(std::move(options)))) {}

Harness::Harness(Harness&& other) noexcept = default;
Harness& Harness::operator=(Harness&& other) noexcept = default;
Harness::~Harness() = default;

detail::HarnessState& Harness::state() const {
  if (!state_) {
    throw Error("warpdiff: the Harness was moved from");
  }
  return *state_;
}

detail::BufferHandle Harness::allocate(const std::string& name, std::size_t size,
                                       const detail::ElementType& type) {
  return detail::BufferHandle(std::make_unique<detail::Allocation>(state().id, name, size, type));
}

Report Harness::run_call(const Launch& launch, const detail::KernelCall& call) {
  Report report(detail::run_launch(state(), {launch, call, detail::identify(call)}).report);
  detail::publish(report);
  return report;
}

void Harness::allow(Kind kind) {
  detail::require_suppressible(kind);
  state().suppressions.push_back({.kind = kind});
}

void Harness::allow(Kind kind, const std::string& place) {
  state().suppressions.push_back(detail::suppression_at(kind, place));
}

void Harness::allow_in(Kind kind, const detail::BufferHandle& buffer) {
  detail::require_suppressible(kind);
  const std::string& name = buffer.allocation().name;
  if (name.empty()) {
    throw Error("warpdiff: allow needs a buffer that has a name");
  }
  state().suppressions.push_back({.kind = kind, .memory = name});
}

}  // namespace warpdiff
