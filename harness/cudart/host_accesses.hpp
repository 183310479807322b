#pragma once

// Sees host code's accesses to pinned and managed memory that unfinished commands have touched.
// CommandRaces protects those pages. A page may also hold bytes that the host is free to use, so an
// access that does not race is let through for one instruction, with the processor's trap flag.

#include <thread>

#include "core/os/signals.hpp"
#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {

enum class GuardedAccess { is_not_guarded, may_go_on, may_take_one_step };

/// Lets a host function run first, so that its accesses are known. This may release the lock.
void prepare_for_host_access(const ContextLock& lock, std::thread::id thread);
/// Checks the access that made a protected page fault, and opens the page. Call under the lock.
GuardedAccess check_guarded_access(Context& context, std::thread::id thread, Address address,
                                   bool is_write, const CallSite& site);

/// Makes the interrupted thread trap after one instruction. on_step() then protects the page again.
void take_one_step(const Signal& signal);
bool on_step(const Signal& signal);

}  // namespace warpdiff::detail::harness
