// The hooks that a BuildMode::locals build calls. The compile step renames each __asan_* function
// to warpdiff_hook_asan_*. The layout of frames and of shadow memory is AddressSanitizer's ABI:
// the build's own code marks the red zones between variables, and the variables that have ended.

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string>
#include <string_view>

#include "emu/source/access.hpp"

namespace warpdiff::detail::emu {
namespace {

// A shadow byte is 0 if its whole granule may be used, and from 1 to 7 if so many bytes may.
constexpr std::uint8_t frame_start_mark = 0xf1;
constexpr std::uint8_t ended_mark = 0xf8;

struct FrameHeader {
  std::uint64_t magic;
  /// The number of variables, and for each its offset, size, length of name, and "name:line".
  const char* description;
};

std::uint8_t& shadow_of(Address address) {
  return *pointer_at(stack_shadow_of(address));
}

bool may_use(Address address) {
  const auto usable = static_cast<std::int8_t>(shadow_of(address));
  return usable == 0 || static_cast<int>(address % stack_granule) < usable;
}

std::size_t take_number(std::string_view& text) {
  std::size_t number = 0;
  text.remove_prefix(std::from_chars(text.begin(), text.end(), number).ptr + 1 - text.begin());
  return number;
}

/// The variable that is nearest to an address, in the frame that holds the address.
fault::OutsideLocal nearest_variable(const Thread& thread, const Attempt& attempt, Address bad) {
  Address frame = bad / stack_granule * stack_granule;
  while (frame > thread.stack.begin && (shadow_of(frame) != frame_start_mark ||
                                        shadow_of(frame - stack_granule) == frame_start_mark)) {
    frame -= stack_granule;
  }
  fault::OutsideLocal nearest{attempt};
  if (frame == thread.stack.begin) {
    return nearest;
  }
  std::string_view text = pointer_at<FrameHeader>(frame)->description;
  Address least_distance = UINT64_MAX;
  for (std::size_t count = take_number(text); count != 0; --count) {
    const AddressRange variable{frame + take_number(text), take_number(text)};
    const std::size_t length = take_number(text);
    const std::string_view name = text.substr(0, length);
    text.remove_prefix(std::min(text.size(), length + 1));
    const Address start = attempt.address;
    const Address distance = start < variable.begin
                                 ? variable.begin - start
                                 : std::max(start, variable.end()) - variable.end();
    if (distance < least_distance) {
      least_distance = distance;
      nearest = {attempt, variable, name.starts_with('<') ? "" : name.substr(0, name.find(':'))};
    }
  }
  return nearest;
}

[[noreturn]] void fail_on_local(const Thread& thread, CodeAddress site, const Fault& fault) {
  // Another thread will get this stack.
  std::memset(&shadow_of(thread.stack.begin), 0, thread.stack.size / stack_granule);
  fail(site, fault);
}

fault::BadPointer ended_local(const Attempt& attempt, std::string_view name) {
  return {attempt, fact::InvalidPointer::Is::ended_local, {std::string(name)}};
}

/// `stack_pointer` is that of the code which makes the access.
void check(const Attempt& attempt, CodeAddress site, Address stack_pointer) {
  const Thread& thread = *running_thread;
  if (stack_pointer < thread.stack.begin + block_of(thread).worker().source.stack_headroom) {
    fail_on_local(thread, site, fault::Unsupported{Feature::deep_recursion});
  }
  if (thread.stack.contains(attempt.address) && attempt.address < stack_pointer) {
    fail_on_local(thread, site, ended_local(attempt, ""));
  }
  if (attempt.size != 0) {
    check_access(site, attempt, 1);
  }
}

void mark(Address variable, std::size_t size, std::uint8_t whole, std::uint8_t partial) {
  std::memset(&shadow_of(variable), whole, size / stack_granule);
  if (size % stack_granule != 0) {
    shadow_of(variable + size) = partial;
  }
}

}  // namespace

void check_local(Thread& thread, CodeAddress site, const Attempt& attempt) {
  const Address end = std::min(attempt.address + attempt.size, thread.stack.end());
  for (Address address = attempt.address; address < end; ++address) {
    if (may_use(address)) {
      continue;
    }
    const fault::OutsideLocal outside = nearest_variable(thread, attempt, address);
    if (shadow_of(address) == ended_mark && outside.variable.contains(address)) {
      fail_on_local(thread, site, ended_local(attempt, outside.name));
    }
    fail_on_local(thread, site, outside);
  }
}

#define WARPDIFF_LOCALS_HOOK(name, size, operation, ...)                                 \
  void warpdiff_hook_asan_##name##_noabort(Address address __VA_OPT__(, ) __VA_ARGS__) { \
    check({address, size, Operation::operation}, WARPDIFF_CALL_SITE(),                   \
          address_of(__builtin_dwarf_cfa()));                                            \
  }

#define WARPDIFF_LOCALS_HOOKS(suffix, size, ...)              \
  WARPDIFF_LOCALS_HOOK(load##suffix, size, read, __VA_ARGS__) \
  WARPDIFF_LOCALS_HOOK(store##suffix, size, write, __VA_ARGS__)

extern "C" {

WARPDIFF_LOCALS_HOOKS(1, 1)
WARPDIFF_LOCALS_HOOKS(2, 2)
WARPDIFF_LOCALS_HOOKS(4, 4)
WARPDIFF_LOCALS_HOOKS(8, 8)
WARPDIFF_LOCALS_HOOKS(16, 16)
WARPDIFF_LOCALS_HOOKS(N, size, std::size_t size)

void warpdiff_hook_asan_poison_stack_memory(Address variable, std::size_t size) {
  mark(variable, size, ended_mark, ended_mark);
}

void warpdiff_hook_asan_unpoison_stack_memory(Address variable, std::size_t size) {
  mark(variable, size, 0, size % stack_granule);
}

/// Comes before a failed assertion or a trap, which leaves the thread's frames behind.
void warpdiff_hook_asan_handle_no_return() {
  const AddressRange stack = running_thread->stack;
  mark(stack.begin, stack.size, 0, 0);
}

}  // extern "C"

}  // namespace warpdiff::detail::emu
