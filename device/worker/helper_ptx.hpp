#pragma once

namespace warpdiff::detail::device {

/// The kernels of helper_kernels.cuh, for a module that plain nvcc built and that so lacks them.
/// The driver has to compile this text, so it asks for an old version of PTX.
inline constexpr const char* helper_ptx = R"(
.version 6.3
.target sm_75
.address_size 64
.extern .shared .align 4 .b8 shared_words[];

.visible .entry warpdiff_poison_shared(.param .u32 pattern, .param .u32 words) {
  .reg .pred done;
  .reg .u32 value, count, word, step, base, address;
  ld.param.u32 value, [pattern];
  ld.param.u32 count, [words];
  mov.u32 word, %tid.x;
  mov.u32 step, %ntid.x;
  mov.u32 base, shared_words;
next:
  setp.ge.u32 done, word, count;
  @done ret;
  mad.lo.u32 address, word, 4, base;
  st.volatile.shared.u32 [address], value;
  add.u32 word, word, step;
  bra next;
}

.visible .entry warpdiff_find_writes(.param .u64 bytes, .param .u32 size, .param .u32 poison,
                                     .param .u64 found) {
  .reg .pred done, differs;
  .reg .u32 count, usual, at, step, threads, block, thread, value;
  .reg .u64 base, flag, address;
  ld.param.u64 base, [bytes];
  ld.param.u32 count, [size];
  ld.param.u32 usual, [poison];
  ld.param.u64 flag, [found];
  mov.u32 threads, %ntid.x;
  mov.u32 block, %ctaid.x;
  mov.u32 thread, %tid.x;
  mov.u32 step, %nctaid.x;
  mad.lo.u32 at, block, threads, thread;
  mul.lo.u32 step, step, threads;
next:
  setp.ge.u32 done, at, count;
  @done ret;
  mad.wide.u32 address, at, 1, base;
  ld.u8 value, [address];
  setp.ne.u32 differs, value, usual;
  @differs st.u32 [flag], 1;
  add.u32 at, at, step;
  bra next;
}
)";

}  // namespace warpdiff::detail::device
