#pragma once

#include "core/findings/diagnostic.hpp"

#include "harness/context/call_site.hpp"
#include "harness/context/memory/allocation.hpp"

// Findings for host code's own loads and stores in the device's address space.

namespace warpdiff::detail {

/// For an address outside a buffer that host code may touch.
Diagnostic host_overrun(const Allocation& buffer, Address address, Operation operation,
                        const CallSite& site);
/// For any address that faults.
Diagnostic host_fault(Address address, Operation operation, const CallSite& site);

}  // namespace warpdiff::detail
