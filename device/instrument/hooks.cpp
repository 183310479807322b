#include "device/instrument/hooks.hpp"

#include <fmt/format.h>

#include "device/instrument/control_block.hpp"

namespace warpdiff::detail::device::instrumentation {
namespace {

// The hooks use no shared memory and no stack. Only warpdiff_enter waits for other threads.

constexpr std::string_view rank_hook = R"(
.func (.reg .b64 %rank) warpdiff_rank() {{
  .reg .b32 %x, %y, %z, %width, %height;
  .reg .b64 %part;
  mov.u32 %x, %ctaid.x;
  mov.u32 %y, %ctaid.y;
  mov.u32 %z, %ctaid.z;
  mov.u32 %width, %nctaid.x;
  mov.u32 %height, %nctaid.y;
  mad.lo.u32 %y, %z, %height, %y;
  cvt.u64.u32 %part, %x;
  mad.wide.u32 %rank, %y, %width, %part;
  shl.b64 %rank, %rank, {thread_bits};
  mov.u32 %x, %tid.x;
  mov.u32 %y, %tid.y;
  mov.u32 %z, %tid.z;
  mov.u32 %width, %ntid.x;
  mov.u32 %height, %ntid.y;
  mad.lo.u32 %y, %z, %height, %y;
  mad.lo.u32 %x, %y, %width, %x;
  cvt.u64.u32 %part, %x;
  or.b64 %rank, %rank, %part;
  ret;
}}
)";

/// Sleeps for up to 16 us at one site in four. Delays end 50 ms into the run, so that a long kernel
/// is not made much longer.
constexpr std::string_view delay_hook = R"(
.func warpdiff_delay(.reg .b32 %site) {{
  .reg .pred %p;
  .reg .b32 %time;
  .reg .b64 %mask, %hash, %part, %now, %began;
  ld.global.u64 %mask, [{control}+{delay_mask}];
  setp.eq.u64 %p, %mask, 0;
  @%p ret;
  call (%hash), warpdiff_rank, ();
  and.b64 %hash, %hash, %mask;
  ld.global.u64 %part, [{control}+{seed}];
  mad.lo.u64 %hash, %hash, 0x9e3779b97f4a7c15, %part;
  mad.wide.u32 %hash, %site, 0x85ebca6b, %hash;
  shr.u64 %part, %hash, 30;
  xor.b64 %hash, %hash, %part;
  mul.lo.u64 %hash, %hash, 0xbf58476d1ce4e5b9;
  shr.u64 %part, %hash, 27;
  xor.b64 %hash, %hash, %part;
  mul.lo.u64 %hash, %hash, 0x94d049bb133111eb;
  shr.u64 %hash, %hash, 48;
  cvt.u32.u64 %time, %hash;
  setp.ge.u32 %p, %time, 16384;
  @%p ret;
  mov.u64 %now, %globaltimer;
  ld.volatile.global.u64 %began, [{control}+{began}];
  setp.gt.u64 %p, %began, %now;
  @%p red.global.min.u64 [{control}+{began}], %now;
  min.u64 %began, %began, %now;
  sub.u64 %now, %now, %began;
  setp.lt.u64 %p, %now, 50000000;
  @%p nanosleep.u32 %time;
  ret;
}}
)";

/// In a run with delays, each block fills its own shared memory. The worker's own fill kernel
/// reaches only the first blocks, and only while no other process uses the GPU.
constexpr std::string_view enter_hook = R"(
.func warpdiff_poison(.reg .b64 %start, .reg .b64 %size) {{
  .reg .pred %p;
  .reg .b32 %poison, %count, %extent;
  .reg .b64 %offset, %address, %threads;
  ld.global.u32 %poison, [{control}+{seed}];
  mov.u32 %count, %ntid.x;
  mov.u32 %extent, %ntid.y;
  mul.lo.u32 %count, %count, %extent;
  mov.u32 %extent, %ntid.z;
  mul.wide.u32 %threads, %count, %extent;
  call (%offset), warpdiff_rank, ();
  bfe.u64 %offset, %offset, 0, {thread_bits};
$next:
  setp.ge.u64 %p, %offset, %size;
  @%p ret;
  add.u64 %address, %start, %offset;
  st.shared.u8 [%address], %poison;
  add.u64 %offset, %offset, %threads;
  bra $next;
}}

.func warpdiff_enter() {{
  .reg .pred %p;
  .reg .b64 %mask, %start, %size;
  ld.global.u64 %mask, [{control}+{delay_mask}];
  setp.eq.u64 %p, %mask, 0;
  @%p ret;
{poisonings}
  barrier.sync 0;
  ret;
}}
)";

constexpr std::string_view poisoning = R"(
  mov.u64 %start, {name};
  {size}
  call warpdiff_poison, (%start, %size);
)";

/// Ends the thread before its bad access, as the emulator does, so the GPU does not fault.
constexpr std::string_view stop_hook = R"(
.func warpdiff_stop(.reg .b32 %site, .reg .b32 %tag, .reg .b64 %offset) {{
  .reg .b64 %entry, %rank, %piece;
  mov.u64 %entry, {control};
  mad.wide.u32 %entry, %site, {site_bytes}, %entry;
  add.u64 %entry, %entry, {sites};
  call (%rank), warpdiff_rank, ();
  shl.b64 %rank, %rank, {piece_bits};
  bfi.b64 %piece, %offset, %rank, 0, {piece_bits};
  red.global.min.u64 [%entry+{offset_low}], %piece;
  shr.u64 %piece, %offset, {piece_bits};
  bfi.b64 %piece, %piece, %rank, 0, {piece_bits};
  red.global.min.u64 [%entry+{offset_middle}], %piece;
  shr.u64 %piece, %offset, 2*{piece_bits};
  or.b64 %piece, %piece, %rank;
  red.global.min.u64 [%entry+{offset_high}], %piece;
  cvt.u64.u32 %piece, %tag;
  or.b64 %piece, %piece, %rank;
  red.global.min.u64 [%entry+{tag}], %piece;
  red.global.add.u64 [%entry+{stops}], 1;
  exit;
}}
)";

constexpr std::string_view within_hook = R"(
.func warpdiff_check_within(.reg .b32 %site, .reg .b64 %address, .reg .b64 %bytes, .reg .b64 %used,
                            .reg .b32 %variable, .reg .b64 %start, .reg .b64 %size) {{
  .reg .pred %outside, %p;
  .reg .b32 %tag;
  .reg .b64 %offset, %part;
  sub.u64 %offset, %address, %start;
  add.u64 %part, %offset, %used;
  setp.ge.u64 %outside, %offset, %size;
  setp.gt.or.u64 %outside, %part, %size, %outside;
  sub.u64 %part, %bytes, 1;
  and.b64 %part, %part, %address;
  setp.ne.or.u64 %p, %part, 0, %outside;
  @%p bra $stop;
  call warpdiff_delay, (%site);
  ret;
$stop:
  selp.b32 %tag, 0, 1, %outside;
  mad.lo.u32 %tag, %variable, 2, %tag;
  setp.eq.u32 %p, %variable, 0;
  selp.b64 %offset, %address, %offset, %p;
  call warpdiff_stop, (%site, %tag, %offset);
  ret;
}}
)";

/// Checks the access against the shared variable that starts nearest below its address.
constexpr std::string_view shared_hook = R"(
.func warpdiff_check_shared(.reg .b32 %site, .reg .b64 %address, .reg .b64 %bytes,
                            .reg .b64 %used) {{
  .reg .pred %p;
  .reg .b32 %variable;
  .reg .b64 %start, %size, %nearest, %candidate, %distance;
  mov.u32 %variable, 0;
  mov.u64 %start, 0;
  mov.u64 %size, {unclaimed_shared};
  mov.u64 %nearest, -1;
{shared_candidates}
  call warpdiff_check_within, (%site, %address, %bytes, %used, %variable, %start, %size);
  ret;
}}
)";

/// One step of a search for the variable that starts nearest below %address.
constexpr std::string_view candidate = R"(
  mov.u64 %candidate, {name};
  sub.u64 %distance, %address, %candidate;
  setp.le.u64 %p, %distance, %nearest;
  @%p mov.u64 %nearest, %distance;
  @%p mov.u64 %start, %candidate;
  @%p mov.u32 %variable, {number};
  @%p {size}
)";

/// Checks an address in the buffers' range against the nearest buffer at or below it, found by
/// binary search. Other addresses are checked against the module's variables.
constexpr std::string_view generic_hook = R"(
.func warpdiff_check_generic(.reg .b32 %site, .reg .b64 %address, .reg .b64 %bytes,
                             .reg .b64 %used) {{
  .reg .pred %p, %q;
  .reg .b32 %variable;
  .reg .b64 %start, %size, %nearest, %candidate, %distance, %entry, %count, %half, %trusting;
  mov.u32 %variable, 0;
  mov.u64 %start, 0;
  mov.u64 %size, 0;
  sub.u64 %distance, %address, {space_base};
  setp.ge.u64 %p, %distance, {space_size};
  @%p bra $elsewhere;
  mov.u64 %entry, {control};
  ld.global.u64 %count, [{control}+{buffer_count}];
  setp.eq.u64 %p, %count, 0;
  @%p bra $check;
$search:
  shr.u64 %half, %count, 1;
  sub.u64 %count, %count, %half;
  mad.lo.u64 %candidate, %half, {buffer_bytes}, %entry;
  ld.global.u64 %start, [%candidate+{buffer_start}];
  setp.le.u64 %p, %start, %address;
  @%p mov.u64 %entry, %candidate;
  setp.gt.u64 %p, %count, 1;
  @%p bra $search;
  ld.global.u64 %start, [%entry+{buffer_start}];
  ld.global.u64 %size, [%entry+{buffer_size}];
  bra $check;
$elsewhere:
  isspacep.shared %p, %address;
  @%p bra $shared;
  mov.u64 %nearest, -1;
{global_candidates}
  setp.lt.u64 %p, %nearest, %size;
  @%p bra $check;
  isspacep.local %p, %address;
  isspacep.const %q, %address;
  or.pred %p, %p, %q;
  ld.global.u64 %trusting, [{control}+{stops_unknown}];
  setp.eq.or.u64 %p, %trusting, 0, %p;
  mov.u32 %variable, 0;
  mov.u64 %start, 0;
  selp.b64 %size, -1, 0, %p;
$check:
  call warpdiff_check_within, (%site, %address, %bytes, %used, %variable, %start, %size);
  ret;
$shared:
  cvta.to.shared.u64 %candidate, %address;
  call warpdiff_check_shared, (%site, %candidate, %bytes, %used);
  ret;
}}
)";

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

/// Converts an address to a LogEntry::place, or to 0 if the address is in no buffer or variable.
/// %target may be a generic address or a shared-space address, which is lower than any generic one.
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

/// Adds an entry to the write log. The kernel's write waits until its entry has a number, so if one
/// write depends on another, the earlier write has the lower number.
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

/// Repeats the code template for each variable of a state space.
std::string for_each_in(std::string_view space, std::string_view code,
                        std::span<const ptx::Variable* const> variables) {
  std::string text;
  for (std::size_t index = 0; index < variables.size(); ++index) {
    if (const ptx::Variable& variable = *variables[index]; variable.space == space) {
      text += fmt::format(fmt::runtime(code), fmt::arg("name", variable.name),
                          fmt::arg("number", index + 1),
                          fmt::arg("size", size_instruction(variable, "%size")));
    }
  }
  return text;
}

}  // namespace

std::string size_instruction(const ptx::Variable& variable, std::string_view destination) {
  if (variable.size != 0) {
    return fmt::format("mov.u64 {}, {};", destination, variable.size);
  }
  return fmt::format("ld.global.u64 {}, [{}+{}];", destination, control_symbol,
                     offsetof(ControlHeader, dynamic_shared_bytes));
}

std::string hooks_text(std::span<const ptx::Variable* const> variables, bool has_other_shared,
                       std::size_t sites, bool logs_writes) {
  std::string text = ".visible .global .align 8 .b8 {control}[{control_bytes}];\n";
  for (const std::string_view hook :
       {rank_hook, delay_hook, enter_hook, stop_hook, within_hook, shared_hook, generic_hook}) {
    text += hook;
  }
  if (logs_writes) {
    text.append(barrier_hooks).append(place_hook).append(entry_hook);
  }
  const std::string shared_search = for_each_in(".shared", candidate, variables);
  const std::string global_search = for_each_in(".global", candidate, variables);
  using fmt::arg;
  return fmt::format(
      fmt::runtime(text), arg("control", control_symbol), arg("thread_bits", thread_bits),
      arg("control_bytes", control_block_bytes(sites, most_watched_buffers)),
      arg("space_base", address_space::base), arg("space_size", address_space::size),
      // The module's variables.
      arg("poisonings", for_each_in(".shared", poisoning, variables)),
      arg("unclaimed_shared", has_other_shared ? -1 : 0),
      arg("shared_candidates", has_other_shared ? "" : shared_search),
      arg("global_candidates", global_search), arg("searches", shared_search + global_search),
      // The control block.
      arg("seed", offsetof(ControlHeader, seed)), arg("began", offsetof(ControlHeader, began)),
      arg("delay_mask", offsetof(ControlHeader, delay_mask)),
      arg("stops_unknown", offsetof(ControlHeader, stops_unknown)),
      arg("buffer_count", offsetof(ControlHeader, buffer_count)),
      arg("log", offsetof(ControlHeader, log)), arg("sites", sites_offset),
      arg("site_bytes", sizeof(SiteEntry)), arg("piece_bits", SiteEntry::piece_bits),
      arg("offset_low", offsetof(SiteEntry, offset_low)),
      arg("offset_middle", offsetof(SiteEntry, offset_middle)),
      arg("offset_high", offsetof(SiteEntry, offset_high)), arg("tag", offsetof(SiteEntry, tag)),
      arg("stops", offsetof(SiteEntry, stops)), arg("buffer_bytes", sizeof(BufferEntry)),
      arg("buffer_start", buffers_offset(sites) + offsetof(BufferEntry, start)),
      arg("buffer_size", buffers_offset(sites) + offsetof(BufferEntry, size)),
      // The write log.
      arg("block_threads", offsetof(LogHeader, block_threads)),
      arg("most_counted", most_counted_threads), arg("counters", counters_offset),
      arg("variable_shift", variable_shift), arg("spare", spare_offset),
      arg("entries", entries_offset), arg("capacity", log_capacity),
      arg("first_rank", offsetof(LogHeader, first_rank)), arg("ranks", offsetof(LogHeader, ranks)),
      arg("first_place", offsetof(LogHeader, first_place)),
      arg("places", offsetof(LogHeader, places)), arg("offered", offsetof(LogHeader, offered)),
      arg("entry_bytes", sizeof(LogEntry)), arg("rank", offsetof(LogEntry, rank)),
      arg("place", offsetof(LogEntry, place)), arg("site", offsetof(LogEntry, site)),
      arg("barriers", offsetof(LogEntry, barriers)));
}

}  // namespace warpdiff::detail::device::instrumentation
