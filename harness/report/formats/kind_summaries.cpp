#include "harness/report/formats/kind_summaries.hpp"

namespace warpdiff::detail {

const char* summary_of(Kind kind) {
  switch (kind) {
    case Kind::out_of_bounds:
      return "An access lies outside its buffer, variable or array.";
    case Kind::misaligned:
      return "An address is not aligned for the type that is accessed.";
    case Kind::invalid_pointer:
      return "A pointer is null, wild, freed, or to memory of the other side.";
    case Kind::uninitialized_read:
      return "Memory is read that nothing has written.";
    case Kind::data_race:
      return "Two threads touch the same memory, one writes, and nothing orders them.";
    case Kind::barrier_divergence:
      return "Threads of one block wait at different barriers, or skip one.";
    case Kind::warp_mask:
      return "A warp operation's mask does not match the lanes that take part.";
    case Kind::deadlock:
      return "Every live thread waits for ever.";
    case Kind::timeout:
      return "The launch did not end in time, and was not fully checked.";
    case Kind::invalid_launch:
      return "The launch breaks a limit of the GPU.";
    case Kind::assertion:
      return "An assertion failed.";
    case Kind::stack_overflow:
      return "A thread needs more stack than the GPU gives it.";
    case Kind::undefined_arithmetic:
      return "An arithmetic operation has no defined result.";
    case Kind::restrict_alias:
      return "Memory that is written through a __restrict__ pointer is also reached through "
             "another.";
    case Kind::layout_mismatch:
      return "A type is laid out differently on the host and on the device.";
    case Kind::output_mismatch:
      return "Two results of one launch differ.";
    case Kind::error_mismatch:
      return "The launch failed on one side only.";
    case Kind::gpu_nondeterminism:
      return "The GPU's runs of one launch disagree.";
    case Kind::unsupported:
      return "The emulator reached something that it cannot run.";
    case Kind::unwritten_output:
      return "An output buffer is left partly unwritten.";
    case Kind::gpu_unavailable:
      return "A GPU was needed, and none could run the launch.";
    case Kind::unusable_recording:
      return "The launch's recording is missing, stale or damaged.";
    case Kind::invalid_copy:
      return "A copy is out of bounds, or in the wrong direction.";
    case Kind::invalid_free:
      return "Memory is freed that is not allocated, or by the wrong call.";
    case Kind::leak:
      return "Device memory is never freed.";
    case Kind::unchecked_error:
      return "The program never looks at an error that CUDA returned.";
    case Kind::not_checked:
      break;
  }
  return "A part of the test was not checked.";
}

}  // namespace warpdiff::detail
