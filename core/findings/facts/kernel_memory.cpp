#include "core/findings/facts/kernel_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail::inline core::fact {
namespace {

/// "read of 4 bytes", or as much of that as is known.
std::string attempt_phrase(const Attempt& attempt) {
  std::string what =
      attempt.operation == Operation::execute ? "access" : to_string(attempt.operation);
  return attempt.size == 0 ? what : fmt::format("{} of {}", what, counted(attempt.size, "byte"));
}

std::string local_phrase(const std::string& name) {
  return name.empty() ? "a local variable or temporary" : fmt::format("the local `{}`", name);
}

/// Gives a phrase that describes the pointer, and the finding's help.
std::pair<std::string, const char*> pointer_phrases(const InvalidPointer& pointer) {
  using enum InvalidPointer::Is;
  const Address address = pointer.attempt.address;
  switch (pointer.is) {
    case uninitialized:
      return {"a pointer that was loaded from memory which nothing has written",
              "store the pointer first, with Buffer::assign or in an earlier launch"};
    case host_memory:
      return {"a pointer to host memory, which the GPU cannot reach",
              "copy the data into a Buffer, or into memory from cudaMalloc; an object that holds "
              "virtual functions or function pointers must be built on the device"};
    case null:
      return {
          address == 0 ? "a null pointer" : fmt::format("a null pointer plus {} bytes", address),
          "allocate the memory first, with cudaMalloc or Harness::buffer"};
    case unusable_buffer:
      return {"a pointer into " + pointer.buffer.words().message,
              "keep the memory alive, and a Buffer in the same Harness, while kernels use it"};
    case other_blocks_shared:
      return {"a pointer into another block's shared memory",
              "pass data between blocks in global memory"};
    case other_threads_local:
      return {"a pointer to another thread's local variable",
              "pass data between threads in shared or global memory"};
    case local_for_atomic:
      return {"a pointer to a local variable, on which a GPU has no atomics",
              "update a thread's own variable with plain code"};
    case ended_local:
      return {fmt::format("a pointer to {}, whose lifetime has ended",
                          local_phrase(pointer.buffer.name)),
              "declare the variable in a scope that outlasts the pointer, or copy its value"};
    case constant:
      return {"a pointer to constant memory, or to none of the __device__ variables",
              "kernels may write only to buffers, shared memory and __device__ variables"};
    default:
      return {fmt::format("the pointer {:#x}, which was never allocated", address),
              pointer.is == in_unused_slot
                  ? "check the pointer, and any index that is added to it"
                  : "check that the pointer is set, and that nothing overwrote it"};
  }
}

/// Making the plain access atomic would silence the race, and leave its order to chance.
const char* atomic_and_plain_help(DataRace::Apart apart) {
  switch (apart) {
    case DataRace::Apart::by_lane:
      return "put __syncwarp() or __syncthreads() between them; if both update it, make both "
             "atomic";
    case DataRace::Apart::by_warp:
      return "put __syncthreads() between them; if both update it, make both atomic";
    default:
      return "set it in an earlier launch, and read it in a later one; if both update it, make "
             "both atomic";
  }
}

/// Gives the end of a race's message, and the finding's help.
std::pair<const char*, const char*> race_phrases(DataRace::Flaw flaw, DataRace::Apart apart) {
  using enum DataRace::Flaw;
  constexpr const char* widen_fence =
      "use __threadfence(), which has device scope, in place of __threadfence_block()";
  switch (flaw) {
    case same_value_written:
      return {
          "with nothing to order them, though both write the same value",
          "harmless while the values stay equal; atomicExch, or one writer, says that it is meant"};
    case acquire_fence_too_narrow:
      return {"from different blocks, and the second one's fence has only block scope",
              widen_fence};
    case no_acquire_fence:
      return {"and the second has seen the first one's signal, but has no fence after it",
              "put __threadfence() between the signal and the access"};
    case atomic_sizes_differ:
      return {"with atomics of different sizes", "use atomics of one size on any one word"};
    case atomic_too_narrow:
      return {"from different blocks, with an atomic that has only block scope",
              "use the atomic of device scope, not the one that ends in _block"};
    case atomic_and_plain:
      return {"one with an atomic and one without", atomic_and_plain_help(apart)};
    case reset_among_updates:
      return {
          "from different blocks: one sets it while the other updates it, and their order changes "
          "the result",
          "set it before the launch, as with cudaMemset; __syncthreads() does not wait for other "
          "blocks"};
    case signal_too_narrow:
      return {"from different blocks, and the atomic between them has only block scope",
              "signal between blocks with an atomic of device scope, not one that ends in _block"};
    case release_fence_too_narrow:
      return {"from different blocks, and the fence between them has only block scope",
              widen_fence};
    case no_release_fence:
      return {"from different blocks, with no fence before the first one signals",
              "put __threadfence() between the access and the atomic or flag that follows it"};
    case blocks_unordered:
      return {"from different blocks, with nothing to order them",
              "use an atomic, give each block elements of its own, or split the work into two "
              "launches"};
    case assumes_lock_step:
      return {
          "with no barrier between them: a warp's lanes do not run in lock-step",
          "volatile orders nothing; put __syncwarp() between each read and write, or use shuffles"};
    case no_barrier_between_writes:
      return {"with no barrier between them",
              "give each thread elements of its own, use an atomic, or put __syncthreads() between "
              "the writes"};
    default:
      return {"with no barrier between them", ""};
  }
}

}  // namespace

std::string memory_phrase(const MemoryName& memory) {
  return fmt::format("{}`{}{}{}`", memory.is_shared ? "shared " : "", memory.name,
                     memory.element ? fmt::format("[{}]", *memory.element) : "", memory.member);
}

Words OutOfBounds::words() const {
  Words words{.help = "test the index before the access"};
  if (of == Of::local_variable && elements != 0) {
    words.message = fmt::format("{} at byte {} of {}, which has {}", attempt_phrase(attempt), index,
                                local_phrase(memory.name), counted(elements, "byte"));
    words.help = "stay within the variable, or make it larger";
  } else if (of == Of::local_variable) {
    words.message = attempt_phrase(attempt) +
                    " through a pointer, outside the local variable that it points to";
  } else if (of == Of::array) {
    words.message = fmt::format("element {} is outside {}, whose type is {}", index,
                                memory.name.empty() ? "an array" : memory_phrase(memory), type);
  } else if (of == Of::shared_row) {
    words.message = fmt::format("index {} is outside a row of {}, whose type is {}", index,
                                memory_phrase(memory), type);
  } else {
    words.message = fmt::format("{} at element {} of {}, which has {}", attempt_phrase(attempt),
                                index, memory_phrase(memory), counted(elements, "element"));
  }
  if (is_wrapped) {
    words.details = {
        fmt::format("as a signed 32-bit index, that is {}", static_cast<std::int32_t>(index))};
  }
  if (follows_overflow) {
    words.help = "compute the index in 64 bits, as in static_cast<size_t>(row) * width";
  } else if (is_wrapped) {
    words.help = "an unsigned index wrapped below 0: make it signed, or test before you subtract";
  } else if (of == Of::dynamic_shared) {
    words.help += ", or raise Launch::shared_bytes, which counts bytes and not elements";
  }
  return words;
}

Words Misaligned::words() const {
  return {.message = fmt::format("{} at {} needs {}-byte alignment, but lies {} from the start",
                                 attempt_phrase(attempt), memory_phrase(memory), alignment,
                                 counted(offset, "byte")),
          .help = "use a wide type only at multiples of its size, and scalars for the rest"};
}

Words UnusableBuffer::words() const {
  const std::string start = fmt::format("`{}`, which ", name);
  switch (reason) {
    case Reason::released:
      return {start + "has been released"};
    case Reason::freed:
      return {start + "was freed at " + freed_at};
    case Reason::freed_by_reset:
      return {start + "was freed by cudaDeviceReset at " + freed_at};
    case Reason::not_reachable:
      return {start + "none of the kernel's pointers leads to"};
    default:
      return {start + "belongs to another Harness"};
  }
}

Words InvalidPointer::words() const {
  const auto [pointer, help] = pointer_phrases(*this);
  return {.message = fmt::format("{} through {}", attempt_phrase(attempt), pointer), .help = help};
}

/// All four kinds of stray pointer share a subject, since where a stray pointer lands is chance. So
/// do the two kinds that point into a slot which holds none of the job's buffers.
std::string InvalidPointer::subject() const {
  const Is group =
      is == Is::unusable_buffer ? Is::in_unused_slot : std::max(is, Is::never_allocated);
  return std::to_string(static_cast<int>(group));
}

Words UninitializedRead::words() const {
  return {.message = unwritten_byte
                         ? fmt::format("{} is read, though its byte {} has not been written{}",
                                       memory_phrase(memory), *unwritten_byte,
                                       may_be_padding ? " (it may be only padding)" : "")
                         : memory_phrase(memory) + " is read before anything has written it",
          .help = memory.is_shared
                      ? "shared memory starts with no value: write it, then __syncthreads()"
                      : "give the buffer its initial values, or have the kernel write it first"};
}

Words UnsetLocal::words() const {
  return {.message = result.name.empty()
                         ? "a local variable is used that was never set"
                         : memory_phrase(result) +
                               " gets its value from a local variable that was never set",
          .help = "give the variable a value where it is declared"};
}

Words DataRace::words() const {
  const auto [problem, help] = race_phrases(flaw, apart);
  return {.message = fmt::format("two threads {} {} {}", both_write ? "write" : "touch",
                                 memory_phrase(memory), problem),
          .help = help};
}

Words UnfencedLock::words() const {
  return {.message = memory_phrase(memory) +
                     " is written under a lock that was taken with no fence; volatile does not "
                     "order it after the last holder's accesses",
          .help = "put __threadfence() right after taking the lock"};
}

Words MissingBarrier::words() const {
  std::string help;
  if (!is_in_one_file) {
    help = "put __syncthreads() between the two accesses";
  } else if (first_line == second_line) {
    help = "use an atomic, or read into a local variable and __syncthreads() before the write";
  } else {
    help = fmt::format(
        "put __syncthreads() between lines {0} and {1}; if they run again, in a loop or a second "
        "call, also after line {1}",
        std::min(first_line, second_line), std::max(first_line, second_line));
  }
  return {.help =
              help + (is_in_one_warp ? "; in code that only one warp runs, use __syncwarp()" : "")};
}

Words RaceSearchCut::words() const {
  if (has_found_race) {
    return {
        "so much memory may race that the search ended there: other elements and lines may race "
        "too"};
  }
  return {.message = "too many accesses to a few words may race for all of them to be remembered",
          .help = "test with a smaller launch"};
}

Words RaceInLibrary::words() const {
  return {.message =
              "this race is in a library's own synchronisation, and no line of yours takes part" +
              (others != 0 ? fmt::format("; the kernel has {} more like it", others) : ""),
          .help = "only the library can cure it: report it to its authors, or suppress it"};
}

Words RestrictAlias::words() const {
  const auto phrase = [](const Use& use) {
    return fmt::format("{} through {}", use.writes ? "written" : "read",
                       use.parameter ? fmt::format("`{}{}`", use.is_restrict ? "__restrict__ " : "",
                                                   *use.parameter)
                                     : "another pointer");
  };
  return {
      .message =
          fmt::format("{} is {} and {}", memory_phrase(memory), phrase(earlier), phrase(later)),
      .help =
          "pass memory that does not overlap, or drop __restrict__ from a kernel that is to work "
          "in place"};
}

Words StaleLoad::words() const {
  return {.message = memory_phrase(memory) +
                     " is written, and then loaded through the read-only cache, which may still "
                     "hold its old value",
          .help =
              "read what a launch writes with a plain load: not with __ldg, nor through a `const "
              "__restrict__` pointer"};
}

Words MemoryNotChecked::words() const {
  const std::string name = memory_phrase(memory);
  switch (gap) {
    case Gap::restrict_overlap:
      return {"__restrict__ parameters point into " + name +
              ", and whether their accesses overlap could not be told"};
    case Gap::unseen_write:
      return {
          .message =
              name +
              " was written in a way that the emulator cannot see, so that write was not checked",
          .help =
              "if placement new takes the result of a recursive, virtual or indirect call, put "
              "that in a local variable first"};
    default:
      return {.message = "the kernel changes " + name +
                         ", whose initialiser holds an address, so its new value is not compared "
                         "with a GPU's"};
  }
}

}  // namespace warpdiff::detail::inline core::fact
