#pragma once

#include <driver_types.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/order/clock.hpp"

namespace warpdiff::detail::harness {

struct Capture;

/// A place in a capture: what is captured next will depend on these nodes.
struct CapturePoint {
  /// Null outside a capture.
  std::shared_ptr<Capture> capture;
  std::vector<cudaGraphNode_t> nodes;
};

struct Stream {
  /// The legacy default stream waits for all blocking streams, and they wait for it. A graph's
  /// nodes run in streams of their own.
  enum class Kind { legacy, blocking, non_blocking, of_graph };

  Kind kind{};
  std::string name;
  Actor actor = 0;
  Clock clock;
  int priority = 0;
  /// If the last command was a launch: what that launch waited for.
  std::optional<Clock> before_launch;
  /// The actor for the parts of dependent launches that overlap the launch before.
  std::optional<Actor> early_actor;
  CapturePoint captured;
};

struct Event {
  unsigned flags = 0;
  std::optional<std::chrono::steady_clock::time_point> recorded;
  /// The clock of its stream when it was last recorded.
  Clock clock;
  CapturePoint captured;
};

/// The device's streams and events, and CUDA's rules for what waits for what.
class Streams {
 public:
  Streams();

  /// Null if the handle names no live stream.
  Stream* find(cudaStream_t handle);
  cudaStream_t create(Stream::Kind kind, const std::string& variable);
  /// Returns false if the handle names no stream that the program made.
  bool destroy(cudaStream_t handle);
  /// Destroys all streams and events, as cudaDeviceReset does.
  void reset();
  /// Makes a stream that has no handle. Give it to retire() at its end.
  Stream make(Stream::Kind kind, std::string name);
  void retire(const Stream& stream);
  /// Every stream that has a handle.
  [[nodiscard]] std::vector<Stream*> all_streams();
  /// Whether any stream exists beside the one that has been used.
  [[nodiscard]] bool has_several() const;

  [[nodiscard]] std::uint64_t command_count() const { return command_count_; }

  /// What the stream's next command would wait for. So does the host, if it waits for the stream.
  [[nodiscard]] Clock frontier(const Stream& stream) const;
  /// Gives the stream's next command its moment. It waits for the frontier and for `also`.
  Moment advance(Stream& stream, const Clock& also = {});
  /// Gives the early part of a dependent launch its moment and its clock. Call this before
  /// advance() for the rest, and only if the stream has a `before_launch`.
  std::pair<Moment, Clock> advance_early(Stream& stream);

  /// What the host has waited for. Host threads order their calls by locks that warpdiff cannot
  /// see, so they all share this.
  Clock host;
  /// Covers every command so far.
  Clock everything;
  std::map<cudaEvent_t, Event> events;
  /// Numbers all handles. It starts well above those of the default streams.
  std::uintptr_t last_handle = 0x1000;

 private:
  Actor take_actor();
  Moment tick(Actor actor);
  void add_implicit_waits(const Stream& stream, Clock& clock) const;

  Actor actor_count_ = 0;
  /// A new stream can go on as one of these, once the host has waited for all that it did.
  std::vector<Actor> retired_;
  Stream legacy_;
  /// Covers the commands of all blocking streams.
  Clock blocking_;
  std::map<cudaStream_t, Stream> created_;
  std::map<std::uint64_t, Stream> per_thread_;
  unsigned created_count_ = 0;
  std::uint64_t command_count_ = 0;
};

}  // namespace warpdiff::detail::harness
