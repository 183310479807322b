#include "device/instrument/log_hooks.hpp"

#include <fmt/core.h>

#include "device/instrument/control_block.hpp"
#include "device/instrument/hooks.hpp"
#include "device/instrument/log_layout.hpp"

namespace warpdiff::detail::instrumentation {
namespace {

constexpr std::string_view barrier_hooks = R"(
.func (.reg .b64 %counter) warpdiff_counter() {{
  .reg .b64 %log, %rank, %index, %threads;
  ld.global.u64 %log, [{control}+{log}];
  ld.global.u64 %threads, [%log+{block_threads}];
  call (%rank), warpdiff_rank, ();
  shr.u64 %index, %rank, {thread_bits};
  bfe.u64 %rank, %rank, 0, {thread_bits};
  mad.lo.u64 %index, %index, %threads, %rank;
  min.u64 %index, %index, {most_counted};
  mad.lo.u64 %counter, %index, 4, %log;
  add.u64 %counter, %counter, {counters};
  ret;
}}

.func warpdiff_count_barrier() {{
  .reg .b32 %count;
  .reg .b64 %counter;
  call (%counter), warpdiff_counter, ();
  ld.volatile.global.u32 %count, [%counter];
  add.u32 %count, %count, 1;
  st.volatile.global.u32 [%counter], %count;
  ret;
}}
)";

/// Gives 0 for memory that is no buffer or variable. `target` is generic, or else in the shared
/// space, whose addresses lie below all others.
constexpr std::string_view place_hook = R"(
.func (.reg .b64 %place) warpdiff_place(.reg .b64 %target) {{
  .reg .pred %p;
  .reg .b32 %variable;
  .reg .b64 %address, %start, %size, %nearest, %candidate, %distance;
  mov.u64 %place, %target;
  sub.u64 %distance, %target, {space_base};
  setp.lt.u64 %p, %distance, {space_size};
  @%p bra $done;
  mov.u64 %address, %target;
  isspacep.shared %p, %target;
  @%p cvta.to.shared.u64 %address, %target;
  mov.u32 %variable, 0;
  mov.u64 %size, 0;
  mov.u64 %nearest, -1;
{searches}
  cvt.u64.u32 %place, %variable;
  shl.b64 %place, %place, {variable_shift};
  add.u64 %place, %place, %nearest;
  setp.lt.u64 %p, %nearest, %size;
  selp.b64 %place, %place, 0, %p;
$done:
  ret;
}}
)";

/// The entry's stores wait for its number, and so then does the write itself. That is why a write
/// that another depends on has the lower number.
constexpr std::string_view entry_hook = R"(
.func (.reg .b64 %entry) warpdiff_log(.reg .b32 %site, .reg .b64 %address) {{
  .reg .pred %skip;
  .reg .b32 %barriers;
  .reg .b64 %log, %rank, %place, %first, %count, %number, %word;
  ld.global.u64 %log, [{control}+{log}];
  add.u64 %entry, %log, {spare};
  call (%rank), warpdiff_rank, ();
  call (%place), warpdiff_place, (%address);
  setp.eq.u64 %skip, %place, 0;
  ld.global.u64 %first, [%log+{first_rank}];
  ld.global.u64 %count, [%log+{ranks}];
  sub.u64 %first, %rank, %first;
  setp.ge.or.u64 %skip, %first, %count, %skip;
  ld.global.u64 %first, [%log+{first_place}];
  ld.global.u64 %count, [%log+{places}];
  sub.u64 %first, %place, %first;
  setp.ge.or.u64 %skip, %first, %count, %skip;
  @%skip bra $done;
  atom.global.add.u64 %number, [%log+{offered}], 1;
  setp.ge.u64 %skip, %number, {capacity};
  @%skip bra $done;
  mad.lo.u64 %entry, %number, {entry_bytes}, %log;
  add.u64 %entry, %entry, {entries};
  st.global.u64 [%entry+{rank}], %rank;
  st.global.u64 [%entry+{place}], %place;
  cvt.u64.u32 %word, %site;
  st.global.u64 [%entry+{site}], %word;
  call (%word), warpdiff_counter, ();
  ld.volatile.global.u32 %barriers, [%word];
  st.global.u32 [%entry+{barriers}], %barriers;
$done:
  ret;
}}
)";

}  // namespace

std::string log_hooks_text(std::span<const ptx::Variable* const> variables) {
  using fmt::arg;
  std::string text = fmt::format(
      barrier_hooks, arg("control", control_symbol), arg("log", offsetof(ControlHeader, log)),
      arg("block_threads", offsetof(LogHeader, block_threads)), arg("thread_bits", thread_bits),
      arg("most_counted", most_counted_threads), arg("counters", counters_offset));
  text += fmt::format(
      place_hook, arg("space_base", address_space::base), arg("space_size", address_space::size),
      arg("variable_shift", variable_shift),
      arg("searches", search_text(".shared", variables) + search_text(".global", variables)));
  text += fmt::format(
      entry_hook, arg("control", control_symbol), arg("log", offsetof(ControlHeader, log)),
      arg("spare", spare_offset), arg("entries", entries_offset), arg("capacity", log_capacity),
      arg("first_rank", offsetof(LogHeader, first_rank)), arg("ranks", offsetof(LogHeader, ranks)),
      arg("first_place", offsetof(LogHeader, first_place)),
      arg("places", offsetof(LogHeader, places)), arg("offered", offsetof(LogHeader, offered)),
      arg("entry_bytes", sizeof(LogEntry)), arg("rank", offsetof(LogEntry, rank)),
      arg("place", offsetof(LogEntry, place)), arg("site", offsetof(LogEntry, site)),
      arg("barriers", offsetof(LogEntry, barriers)));
  return text;
}

std::string logging_text(std::string_view guard, std::size_t site,
                         const MemoryInstruction& access) {
  if (access.operation == Operation::read || access.space == StateSpace::local) {
    return {};
  }
  std::string text = fmt::format(
      "{} call (%warpdiff_start), warpdiff_log, ({}, %warpdiff_address);\n", guard, site);
  if (!access.value.empty()) {
    text += fmt::format("{} st.global{} [%warpdiff_start], {};\n", guard, access.value_type,
                        access.value);
  }
  return text;
}

}  // namespace warpdiff::detail::instrumentation
