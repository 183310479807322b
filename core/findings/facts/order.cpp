#include "core/findings/facts/order.hpp"

#include <fmt/format.h>

namespace warpdiff::detail::inline core::fact {
namespace {

std::string side_phrase(const CommandRace::Side& side) {
  return fmt::format("{} by {}{}", side.writes ? "written" : "read", side.name,
                     side.stream.empty() ? "" : " in " + side.stream);
}

std::string missing_wait(const CommandRace& race) {
  using enum CommandRace::Missing;
  switch (race.missing) {
    case host_wait:
      return fmt::format("first wait for {}, with cudaStreamSynchronize or cudaEventSynchronize",
                         race.earlier.stream);
    case graph_edge:
      return "add an edge between the two nodes; in a capture, record an event after the first, "
             "and wait for it before the second";
    case dependency_wait:
      return "call cudaGridDependencySynchronize() before the access";
    case coherent_load:
      return "drop `const __restrict__` or __ldg from the load, which may move above "
             "cudaGridDependencySynchronize()";
    case wait_for_staged_copy:
      return "a copy from pageable memory may return before its data has arrived: call "
             "cudaStreamSynchronize(0) after it";
    default:
      return fmt::format(
          "use one stream for both, or record an event in {} after the first, and call "
          "cudaStreamWaitEvent for {} before the second",
          race.earlier.stream, race.later.stream);
  }
}

}  // namespace

Words CommandRace::words() const {
  return {.message = fmt::format("`{}{}` is {} and {}, with nothing to order them{}{}", memory.name,
                                 memory.element ? fmt::format("[{}]", *memory.element) : "",
                                 side_phrase(earlier), side_phrase(later),
                                 may_be_signalled ? " but the program's own signals" : "",
                                 writes_same_value ? ", though both write the same value" : ""),
          .help = missing_wait(*this)};
}

Words BadCapture::words() const {
  switch (reason) {
    case waits:
      return {.message = call + " waits for work that is being captured, and has not run",
              .help = "end the capture and launch its graph first"};
    case unsafe_call:
      return {.message = call + " is not allowed while a stream is being captured",
              .help = "make the call before the capture, or use its Async form in the stream"};
    case uses_default_stream:
      return {
          .message =
              call + " uses the default stream while a stream that waits for it is being captured",
          .help = "give the call the stream that is being captured"};
    case crosses_boundary:
      return {.message = call + " makes captured work wait for work outside its capture",
              .help = "wait for the event before the capture begins"};
    case not_joined:
      return {
          .message = "the capture ends before every stream that joined it has been waited for",
          .help = "record an event in each other stream, and have the first stream wait for it"};
    default:
      return {"a capture must end in the stream and the thread in which it began"};
  }
}

}  // namespace warpdiff::detail::inline core::fact
