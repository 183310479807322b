#include "core/findings/facts/kernel.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail::inline core::fact {
namespace {

std::string integer_name(IntegerType type) {
  return fmt::format("{} {}-bit integer", type.is_signed ? "a signed" : "an unsigned", type.bits);
}

std::string integer_text(IntegerType type, std::int64_t value) {
  return type.is_signed ? std::to_string(value) : std::to_string(static_cast<std::uint64_t>(value));
}

/// The GPU converts NaN to a word with only its top bit set, but a float NaN to a 32-bit 0.
std::string nan_on_gpu(IntegerType type) {
  if (type.bits < 32) {
    return "0";
  }
  const std::uint64_t top_bit = std::uint64_t{1} << (type.bits > 32 ? 63 : 31);
  const std::string text = integer_text(type, type.truncate(top_bit));
  return type.bits > 32 ? text : fmt::format("0 from a float, or {} from a double", text);
}

/// The GPU saturates at 32 or 64 bits, and then truncates the result to a narrower type.
std::string converted_on_gpu(IntegerType type, double value) {
  if (std::isnan(value)) {
    return nan_on_gpu(type);
  }
  const int bits = type.bits > 32 ? 64 : 32;
  const int value_bits = type.is_signed ? bits - 1 : bits;
  const std::uint64_t most = ~std::uint64_t{0} >> (64 - value_bits);
  std::uint64_t result = type.is_signed ? ~most : 0;
  if (value >= std::ldexp(1.0, value_bits)) {
    result = most;
  } else if (value > (type.is_signed ? -std::ldexp(1.0, value_bits) : 0)) {
    result = static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  }
  return integer_text(type, type.truncate(result));
}

/// x86-64 gives its most negative integer for any value that does not fit.
std::string converted_on_cpu(IntegerType type, double value) {
  const bool wide = type.bits > 32 || (type.bits == 32 && !type.is_signed);
  const int value_bits = wide ? 63 : 31;
  std::uint64_t result = ~std::uint64_t{0} << value_bits;
  if (std::abs(value) < std::ldexp(1.0, value_bits)) {
    result = static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  } else if (value > 0 && type.bits >= 64 && !type.is_signed) {
    result = 0;
  }
  return integer_text(type, type.truncate(result));
}

Words conversion_words(const UndefinedArithmetic& operation) {
  return {.message = fmt::format("{} is converted to {}, which cannot hold it", operation.value,
                                 integer_name(operation.type)),
          .details = {fmt::format("the CPU computes {}; the GPU computes {}",
                                  converted_on_cpu(operation.type, operation.value),
                                  converted_on_gpu(operation.type, operation.value))},
          .help = "clamp the value and test for NaN first, or use __float2int_rz, which saturates"};
}

/// The GPU takes the low 32 bits of the shift count as an unsigned number.
std::string shifted_on_gpu(const UndefinedArithmetic& operation) {
  const auto count = static_cast<std::uint32_t>(operation.right);
  if (count < static_cast<std::uint32_t>(operation.type.bits)) {
    return fmt::format("shifts by {}", count);
  }
  const bool negative = operation.type.is_signed && operation.left < 0;
  return fmt::format("shifts every bit out, and computes {}",
                     negative ? "0 to the left or -1 to the right" : "0");
}

Words shift_words(const UndefinedArithmetic& operation) {
  return {.message =
              fmt::format("{}, {}, is shifted by {}", integer_text(operation.type, operation.left),
                          integer_name(operation.type), operation.right),
          .details = {fmt::format("the CPU shifts by {}; the GPU {}",
                                  operation.right & (operation.type.bits - 1),
                                  shifted_on_gpu(operation))},
          .help = "keep the count below the type's width, or shift a wider type"};
}

/// Division by zero sets every bit on the GPU, but only 32 bits if the operands fit in 32 bits.
std::string quotient_on_gpu(const UndefinedArithmetic& operation) {
  const bool fits_32_bits = static_cast<std::uint64_t>(operation.left) >> 32 == 0;
  const std::uint64_t all_bits = ~std::uint64_t{0} >> (fits_32_bits ? 32 : 0);
  return integer_text(operation.type, operation.type.truncate(all_bits));
}

Words division_words(const UndefinedArithmetic& operation) {
  const std::string left = integer_text(operation.type, operation.left);
  if (operation.right != 0) {
    return {.message =
                fmt::format("{} divided by -1 does not fit {}", left, integer_name(operation.type)),
            .details = {fmt::format(
                "the CPU traps; the GPU computes the quotient {} and the remainder 0", left)},
            .help = "divide in a wider type"};
  }
  return {.message = fmt::format("the integer {} is divided by zero", left),
          .details = {fmt::format(
              "the CPU traps; the GPU computes the quotient {0}, and as the remainder {0} or {1}",
              quotient_on_gpu(operation), left)},
          .help = "test the divisor first"};
}

Words overflow_words(const UndefinedArithmetic& operation) {
  return {.message = fmt::format("{} {} {} overflows {}", operation.left, operation.symbol,
                                 operation.right, integer_name(operation.type)),
          .details =
              {"both sides usually wrap round, but an optimiser may assume that it never happens"},
          .help = "use an unsigned type if it is meant to wrap, else a wider one"};
}

std::string feature_phrase(const CannotEmulate& unsupported) {
  using enum CannotEmulate::Feature;
  switch (unsupported.feature) {
    case deep_recursion:
      return "recursion deeper than the emulator's stack";
    case device_heap:
      return "the device heap (malloc, free, new or delete)";
    case misaligned_local_vector:
      return "a misaligned vector access to a local or a constant";
    case many_shared_variables:
      return "more __shared__ variables than the emulator holds";
    case printf_count:
      return "%n in printf";
    case printf_wide_field:
      return "a field of more than 1 MiB in printf";
    default:
      return unsupported.name;
  }
}

constexpr const char* smaller_blocks_help = "use smaller blocks, and more of them";

Words extent_words(const LaunchLimit& broken) {
  const bool is_block = broken.of == LaunchLimit::Of::block_extent;
  const std::string extent =
      fmt::format("{}.{} is {}", is_block ? "block" : "grid", broken.axis, broken.value);
  if (broken.value == 0) {
    return {.message = extent + ", and must be at least 1",
            .help = "skip the launch when there is nothing to do"};
  }
  return {.message = fmt::format("{}, over the limit of {}", extent, broken.limit),
          .help = is_block ? smaller_blocks_help
                           : "put the long dimension on grid.x, or loop over it in the kernel"};
}

}  // namespace

Words MoreOccurrences::words() const {
  constexpr std::array nouns{"more thread", "more warp", "more block", "more element"};
  return {"and " + counted(count, nouns.at(static_cast<std::size_t>(unit)))};
}

Words AssertFailed::words() const {
  return {fmt::format("assert({}) failed", condition)};
}

Words Trapped::words() const {
  return {fmt::format("the kernel trapped{}{}", reason.empty() ? "" : ": ", reason)};
}

Words MissingReturn::words() const {
  return {.message = "a function that must return a value ends without a return statement",
          .help = "return a value on every path, or make the function void"};
}

Words StackOverflow::words() const {
  return {.message = fmt::format("calls {} deep need {} bytes of stack, and a GPU thread has {}",
                                 depth, needed_bytes, limit_bytes),
          .help = "turn the recursion into a loop, or make its frames smaller"};
}

Words CannotEmulate::words() const {
  return {.message = fmt::format("the emulator cannot run {}, so the launch was not checked",
                                 feature_phrase(*this)),
          .help =
              "in a file that g++ can build too, give the code a plain C++ branch under `#ifdef "
              "WARPDIFF_EMULATOR`"};
}

Words UndefinedArithmetic::words() const {
  switch (form) {
    case Form::float_conversion:
      return conversion_words(*this);
    case Form::shift:
      return shift_words(*this);
    case Form::division:
      return division_words(*this);
    default:
      return overflow_words(*this);
  }
}

Words BarrierDivergence::words() const {
  constexpr const char* help =
      "move the barrier out of the branch, or make the branch the same for the whole block";
  switch (form) {
    case Form::different_barriers:
      return {.message = "threads of one block wait at different barriers", .help = help};
    case Form::skipped:
      return {
          .message = "some threads wait at a barrier that others skip on their way to later code",
          .help = help};
    default:
      return {"some threads that came to a barrier end without coming to it again",
              {"that is sound if they return, and undefined if they go round it"},
              help};
  }
}

Words WarpMisuse::words() const {
  constexpr const char* help =
      "take the mask from __ballot_sync before the branch, or have every lane make the call";
  switch (form) {
    case Form::lane_skips:
      return {.message = fmt::format(
                  "a warp operation's mask names lane {}, which skips it on its way to later code",
                  lane),
              .help = help};
    case Form::lane_never_arrives:
      return {.message = fmt::format(
                  "a warp operation's mask {:#010x} names lane {}, which is live and never comes",
                  mask, lane),
              .help = help};
    case Form::caller_not_in_mask:
      return {.message = fmt::format("lane {} calls a warp operation whose mask {:#010x} omits it",
                                     lane, mask),
              .help = help};
    case Form::not_whole_warp:
      return {
          .message = fmt::format(
              "a matrix instruction needs all 32 lanes, and runs without lane {}", lane),
          .help = "branch or return only by whole warps, in blocks of a multiple of 32 threads"};
    case Form::bad_width:
      return {.message = fmt::format("a shuffle's width is {}", width),
              .help = "the width must be 1, 2, 4, 8, 16 or 32"};
    default:
      return {.message = fmt::format(
                  "lane {} shuffles from lane {}, which does not take part, and gets an "
                  "undefined value",
                  lane, source),
              .help =
                  "keep every lane in the shuffle, with a neutral value, or drop what comes from "
                  "absent lanes"};
  }
}

Words Deadlock::words() const {
  Words words{.message = "every thread that has not ended is waiting, and will wait for ever",
              .help = "make sure that some thread, which can run, sets what these wait for"};
  if (!barriers.empty()) {
    for (const BarrierState& barrier : barriers) {
      words.details.push_back(barrier.words().message);
    }
    words.help =
        "make each barrier's arrivals and bytes match what it expects in every phase, and "
        "wait for the right parity";
  } else if (has_unstarted_blocks) {
    words.details = {
        fmt::format("the GPU holds {} of these blocks at once, and the rest of the {} cannot start "
                    "until one ends",
                    resident_blocks, blocks)};
    words.help = "launch no more blocks than fit at once, or split the kernel in two";
  }
  return words;
}

Words EmulatorTimeout::words() const {
  return {
      .message = fmt::format("the launch had not ended in the emulator after {} s{}", seconds,
                             is_of_whole_run ? "" : " in which no thread ended"),
      .help =
          "look for a loop that cannot end; if the launch is only long, raise WARPDIFF_TIMEOUT"};
}

Words LaunchLimit::words() const {
  switch (of) {
    case Of::block_threads:
      return {.message = fmt::format("a block of {}x{}x{} has {} threads, over the limit of {}",
                                     block.x, block.y, block.z, value, limit),
              .help = smaller_blocks_help};
    case Of::launch_bound:
      return {.message = fmt::format("a block has {} threads, over the kernel's launch bound of {}",
                                     value, limit),
              .help = "use smaller blocks, or raise the bound"};
    case Of::registers:
      return {
          .message =
              fmt::format("{} threads of {} registers each are over the limit of {} registers for "
                          "a block, which allows {} such threads",
                          value, thread_registers, block_registers, limit),
          .help =
              "use smaller blocks, or state the block's size as max_threads or __launch_bounds__, "
              "so that nvcc uses fewer registers"};
    case Of::default_shared:
      return {
          .message =
              fmt::format("{} bytes of static and {} of dynamic shared memory are over the limit "
                          "of {} (48 KiB)",
                          static_shared_bytes, value, limit),
          .help =
              "use less, or opt in to more with cudaFuncSetAttribute or Launch::max_shared_bytes"};
    case Of::target_shared:
      return {.message = fmt::format(
                  "{} bytes of static shared memory and a max_shared_bytes of {} are over "
                  "the limit of {} on the {}",
                  static_shared_bytes, value, limit, gpu),
              .help = "use less shared memory for each block"};
    case Of::requested_shared:
      return {.message = fmt::format(
                  "{} bytes of dynamic shared memory are over the max_shared_bytes of {}", value,
                  limit),
              .help = "opt in to more with cudaFuncSetAttribute or Launch::max_shared_bytes"};
    case Of::block_size:
      return {
          .message = fmt::format("the block's {} is {}, but the kernel's __block_size__ says {}",
                                 axis, value, limit),
          .help = "launch blocks of the size that the kernel states"};
    case Of::cluster_size:
      return {
          .message = fmt::format("the grid's {} is {}, which is no multiple of the cluster's {}",
                                 axis, value, limit),
          .help = "round the grid up to whole clusters"};
    case Of::stated_cluster:
      return {.message =
                  fmt::format("the cluster's {} is {}, but the kernel's __cluster_dims__ says {}",
                              axis, value, limit),
              .help = "leave the cluster's size out of the launch"};
    case Of::cluster_blocks:
      return {.message = fmt::format("a cluster has {} blocks, over the limit of {}", value, limit),
              .help =
                  "clusters need sm_90, and cudaFuncAttributeNonPortableClusterSizeAllowed "
                  "raises their limit from 8 blocks to 16"};
    case Of::local_memory:
      return {.message = fmt::format(
                  "a thread needs {} bytes of local memory, over the limit of {}", value, limit),
              .help = "move the large arrays to global memory"};
    case Of::cooperative_blocks:
      return {.message = fmt::format(
                  "a cooperative launch has {} blocks, over the {} that the {} holds at once",
                  value, limit, gpu),
              .help = "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor"};
    default:
      return extent_words(*this);
  }
}

std::string LaunchLimit::subject() const {
  std::string subject = std::to_string(static_cast<int>(of));
  return axis == 0 ? subject : fmt::format("{} {} {}", subject, axis, value == 0);
}

Words LayoutMismatch::words() const {
  Words words{
      fmt::format("`{}` is laid out differently on the two sides: {} on the host, {} on the device",
                  type, counted(host_bytes, "byte"), counted(device_bytes, "byte")),
      {difference, "the kernel was not run"},
      "keep `#ifdef __CUDA_ARCH__` out of the types that cross between host and device"};
  std::erase(words.details, "");
  return words;
}

Words FastBuild::words() const {
  return {"this is a `fast` build, so races, barriers and unset values were not checked"};
}

Words SampledLaunch::words() const {
  return {fmt::format("only a sample was checked: {} of the {} blocks", sampled, blocks),
          {"it takes the first, the last, those at the grid's edges, and then random ones",
           blocks_may_communicate ? "no output is compared, since blocks share atomics or flags"
                                  : "outputs are compared only where these blocks changed them",
           "with no GPU, buffers hold only what these blocks wrote"},
          is_stuck ? "blocks that wait for others cannot be sampled: run the launch whole" : ""};
}

}  // namespace warpdiff::detail::inline core::fact
