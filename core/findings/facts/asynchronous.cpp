#include "core/findings/facts/asynchronous.hpp"

#include <fmt/format.h>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail::inline core::fact {
namespace {

struct WorkPhrases {
  const char* name;
  const char* wait;
};

WorkPhrases phrases_of(AsyncWork work) {
  switch (work) {
    case AsyncWork::copy:
      return {"an asynchronous copy",
              "cp.async.wait_group (__pipeline_wait_prior) or the pipeline's or barrier's wait"};
    case AsyncWork::copy_with_mbarrier:
      return {"a bulk copy", "a wait for the phase of its mbarrier that expects its bytes"};
    case AsyncWork::source_of_bulk_store:
      return {"a bulk copy", "cp.async.bulk.commit_group and cp.async.bulk.wait_group.read"};
    case AsyncWork::bulk_store:
      return {"a bulk copy",
              "cp.async.bulk.commit_group and cp.async.bulk.wait_group without .read"};
    default:
      return {"a wgmma", "wgmma.commit_group and wgmma.wait_group"};
  }
}

std::string mbarrier_phrase(const MemoryName& memory, std::uint64_t offset) {
  return fmt::format("the mbarrier at byte {} of {}", offset, memory_phrase(memory));
}

std::string bytes_phrase(std::int64_t awaited) {
  if (awaited == 0) {
    return "";
  }
  return awaited > 0 ? fmt::format(", and expects {} bytes more than were copied", awaited)
                     : fmt::format(", and got {} bytes more than it expects", -awaited);
}

}  // namespace

Words PendingWorkRace::words() const {
  const auto [name, wait] = phrases_of(work);
  const std::string finish = fmt::format("finish it with {}", wait);
  return {
      .message = fmt::format("{} is {} while {} may be {} it", memory_phrase(memory),
                             does_other_write ? "written" : "read", name,
                             does_work_write ? "writing" : "reading"),
      .help = is_work_first
                  ? fmt::format("before the access, {}; another thread also needs a barrier "
                                "after that wait",
                                finish)
                  : fmt::format("if the access is meant to come first, wait for it at a barrier "
                                "or an mbarrier before starting {}; if not, {}",
                                name, finish)};
}

Words MissingProxyFence::words() const {
  return {
      .message = fmt::format("{} is written, and {} then {} it with no proxy fence in between",
                             memory_phrase(memory), phrases_of(work).name,
                             does_work_write ? "overwrites" : "reads"),
      .details = {"a barrier alone does not order ordinary writes before the async proxy, which "
                  "cuda::memcpy_async with a barrier also uses from sm_90 on"},
      .help = fmt::format("put fence.proxy.async{} (cuda::ptx::fence_proxy_async) after the "
                          "write, before the barrier",
                          memory.is_shared ? ".shared::cta" : ".global")};
}

Words ProductMisuse::words() const {
  switch (form) {
    case Form::accumulator_in_flight:
      return {.message = "an accumulator is used while the wgmma that writes it may be running",
              .help = "first run wgmma.commit_group, and a wgmma.wait_group that covers its group"};
    case Form::no_fence:
      return {.message = "a warp's first wgmma has no wgmma.fence before it",
              .help = "run wgmma.fence after setting the accumulators, and before the wgmma"};
    default:
      return {
          .message = fmt::format(
              "a wgmma needs all four warps of a warp group, and warp {} does not run it", warp),
          .help = "branch or return only by whole groups of 128 threads, counted from thread 0"};
  }
}

Words BarrierState::words() const {
  switch (of) {
    case Of::mbarrier:
      return {fmt::format("{} is in phase {}, has {} of {}{}", mbarrier_phrase(memory, number),
                          phase, arrived, counted(expected, "arrival"),
                          bytes_phrase(awaited_bytes))};
    case Of::named:
      return {fmt::format("named barrier {} has {} of {} threads", number, arrived, expected)};
    case Of::cluster:
      return {fmt::format("the cluster's barrier has {} of {} threads", arrived, expected)};
    default:
      return {fmt::format(
          "{} of the {} warps of warp group {} wait for a wgmma that not all have started", arrived,
          expected, number)};
  }
}

Words TooManyArrivals::words() const {
  return {.message = fmt::format("an mbarrier gets {} that its phase does not expect",
                                 counted(arrivals, "arrival")),
          .details = {barrier.words().message},
          .help = "make the count in mbarrier.init, and the expected bytes, those of one phase"};
}

Words UnsurePhase::words() const {
  const std::string name = mbarrier_phrase(barrier.memory, barrier.number);
  switch (form) {
    case Form::skipped:
      return {.message = name + " ends several phases with no wait between them",
              .details = {"the wait can therefore pass when only the first of them has ended"},
              .help = fmt::format("its count is {}; make that the number of all the arrivals that "
                                  "one wait is for",
                                  barrier.expected)};
    case Form::late_expectation:
      return {.message = name + " is told to expect bytes when its phase may already have ended",
              .help = "expect the bytes, or start the copy, before the thread's own arrival"};
    default:
      return {.message = fmt::format("a warp arrives at named barrier {} while other warps may "
                                     "still be meeting there",
                                     barrier.number),
              .details = {"the barrier then counts whichever warps come first"},
              .help = "give each group of warps a number of its own, and count all who take part"};
  }
}

Words UnsetMbarrier::words() const {
  return {.message = mbarrier_phrase(memory, offset) + " is used before it is initialised",
          .help =
              "run mbarrier.init in one thread, then __syncthreads(), or the cluster's barrier "
              "if other blocks use it"};
}

Words BadOperand::words() const {
  switch (form) {
    case Form::mbarrier_count:
      return {fmt::format("an mbarrier's count is {}, and must be from 1 to {}", value, other)};
    case Form::mbarrier_place:
      return {.message = "the mbarrier is not in the shared memory that this instruction needs",
              .help =
                  "initialise and wait for an mbarrier in its own block, and keep a copy's "
                  "mbarrier in the block of its destination"};
    case Form::barrier_number:
      return {fmt::format("a barrier's number is {}, and must be below {}", value, other)};
    case Form::barrier_count:
      return {fmt::format("a barrier's thread count is {}, which is no multiple of 32", value)};
    case Form::other_barrier_count:
      return {.message = fmt::format("a barrier that counts to {} threads gets an arrival that "
                                     "counts to {}",
                                     other, value),
              .help = "give each group of warps a barrier number of its own, and one count"};
    case Form::copy_size:
      return {fmt::format("a bulk copy's size is {} bytes, which is no multiple of 16", value)};
    case Form::block_rank:
      return {fmt::format("shared memory is addressed in a block past the last of a cluster of {}",
                          counted(value, "block"))};
    case Form::unencoded_tensor_map:
      return {.message = "a tensor copy's map was not made by cuTensorMapEncodeTiled",
              .help = "check that call's result, and copy all 128 bytes of the map"};
    case Form::tensor_map_place:
      return {.message = "a tensor copy's map is in local or shared memory",
              .help =
                  "pass the map as a `const __grid_constant__` parameter, or keep it in global "
                  "or constant memory"};
    case Form::tensor_rank:
      return {
          fmt::format("a copy in {} uses a tensor map of {}", counted(value, "dimension"), other)};
    case Form::tensor_start:
      return {fmt::format("a tensor copy starts {} bytes into a row, which is no multiple of 16",
                          value)};
    default:
      return {fmt::format("a tensor store starts at the negative coordinate {}", value)};
  }
}

Words SharedLifetime::words() const {
  const std::string name = memory_phrase(memory);
  switch (form) {
    case Form::before_start:
      return {.message = fmt::format("{} of the cluster's block {} is used when that block may not "
                                     "have started",
                                     name, rank),
              .help = "pass the cluster's barrier (cluster.sync()) before the first such access"};
    case Form::after_end:
      return {
          .message = fmt::format("{} of the cluster's block {} is used when that block may have "
                                 "ended",
                                 name, rank),
          .help = "keep the block until the access is done, as a last cluster.sync() does"};
    default:
      return {.message = fmt::format("a block may end while a bulk copy is still using {}", name),
              .details = {"nothing promises that the memory lasts, though Hopper seems to wait"},
              .help =
                  "before the block ends, wait for the copy's mbarrier, or for a store with "
                  "cp.async.bulk.wait_group.read"};
  }
}

}  // namespace warpdiff::detail::inline core::fact
