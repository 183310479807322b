#include "harness/cudart/runtime_call.hpp"

#include <fmt/core.h>

#include <utility>

namespace warpdiff::detail {
namespace {

cudaError_t run_body(const RuntimeCall& call, const CallBody& body) {
  const cudaError_t status = body(call);
  if (status != cudaSuccess) {
    call.observation.errors().raise({status, fmt::format("`{}`", call.name), call.site});
  }
  return call.give(status);
}

}  // namespace

RuntimeCall::RuntimeCall(std::string call_name, const CallSite& call_site)
    : turn(device_turn()),
      observation(current_observation()),
      name(std::move(call_name)),
      site(call_site) {}

void RuntimeCall::report(Diagnostic finding) const {
  if (finding.accesses.empty()) {
    finding.accesses.push_back(call_at(site));
  }
  observation.add(std::move(finding));
}

cudaError_t RuntimeCall::unsupported(const std::string& what) const {
  if (!observation.is_reported()) {
    return cudaErrorNotSupported;  // Nothing else would tell that it did nothing.
  }
  observation.leave_gap();
  report({.kind = Kind::unsupported,
          .severity = Severity::warning,
          .fact = fmt::format("{} is not supported, and was left out", what)});
  return cudaSuccess;
}

cudaError_t RuntimeCall::give(cudaError_t status) const {
  observation.errors().hand_over(status, site);
  return status;
}

cudaError_t runtime_call(const char* name, const CallBody& body) {
  const RuntimeCall call(name);
  const cudaError_t sticky = call.observation.errors().meet_sticky();
  if (sticky == cudaSuccess) {
    return run_body(call, body);
  }
  call.observation.refuse_call();
  return call.give(sticky);
}

cudaError_t runtime_query(const char* name, const CallBody& body) {
  return run_body(RuntimeCall(name), body);
}

}  // namespace warpdiff::detail
