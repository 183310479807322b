#include "harness/cudart/memory/host_accesses.hpp"

#include <fmt/core.h>

#include "core/findings/phrases.hpp"
#include "harness/cudart/memory/allocations.hpp"

namespace warpdiff::detail {
namespace {

std::string host_deed(Operation operation) {
  return operation == Operation::write ? "host code writes" : "host code reads";
}

Access host_access(const Allocation& buffer, Address address, const CallSite& site) {
  Access access = call_at(site);
  access.memory = buffer.name;
  access.element = buffer.element_at(address);
  return access;
}

}  // namespace

Diagnostic host_overrun(const Allocation& buffer, Address address, Operation operation,
                        const CallSite& site) {
  const std::size_t size = buffer.bytes.size() / buffer.element_bytes();
  return {.kind = Kind::out_of_bounds,
          .fact = fmt::format("{} `{}[{}]`, outside its {}", host_deed(operation), buffer.name,
                              buffer.element_at(address), counted(size, "element")),
          .accesses = {host_access(buffer, address, site)},
          .help = "check the index against the allocation's size, which is in bytes"};
}

Diagnostic host_fault(Address address, Operation operation, const CallSite& site) {
  const Allocation* buffer = allocation_at(address);
  if (buffer != nullptr && buffer->view) {
    return host_overrun(*buffer, address, operation, site);
  }
  Diagnostic finding{.kind = Kind::invalid_pointer,
                     .cause = Cause::host_dereference,
                     .details = {"on a GPU machine the program crashes here"}};
  if (buffer == nullptr) {
    finding.fact = fmt::format("{} {}", host_deed(operation), describe_dead(address));
    finding.accesses = {call_at(site)};
    finding.help = "free the memory after its last use";
  } else {
    finding.fact = fmt::format("{} `{}[{}]`, which is in device memory", host_deed(operation),
                               buffer->name, buffer->element_at(address));
    finding.accesses = {host_access(*buffer, address, site)};
    finding.help = "copy with cudaMemcpy, or allocate with cudaMallocManaged";
  }
  return finding;
}

}  // namespace warpdiff::detail
