#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/findings/facts/order.hpp"
#include "harness/context/call_site.hpp"
#include "harness/context/commands.hpp"
#include "harness/order/streams.hpp"

namespace warpdiff::detail::harness {

class Context;
struct Graph;

struct GraphNode {
  cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
  /// The call that made the node.
  std::string call;
  CallSite site;
  std::vector<cudaGraphNode_t> after;
  /// At most one of these two is set.
  std::optional<Command> command;
  std::shared_ptr<const Graph> child;
};

struct Graph {
  /// The nodes, each after those that it depends on. Shorter than `nodes` if there is a cycle.
  [[nodiscard]] std::vector<cudaGraphNode_t> sorted() const;

  /// Handles rise, so the nodes are in the order in which they were added.
  std::map<cudaGraphNode_t, GraphNode> nodes;
};

struct Capture {
  cudaGraph_t graph = nullptr;
  const Stream* origin = nullptr;
  cudaStreamCaptureMode mode{};
  std::thread::id thread = std::this_thread::get_id();
  bool is_invalid = false;
  bool has_ended = false;
};

struct ExecutableGraph {
  Graph graph;
  std::string name;
  /// The streams in which its nodes run.
  std::deque<Stream> lanes;
  /// One launch of it waits for the one before.
  Clock last_launch;
};

/// Graphs, and the captures that make them from a stream's commands.
class Graphs {
 public:
  explicit Graphs(Context& context) : context_(context) {}

  cudaGraph_t create(Graph graph = {});
  cudaGraphNode_t add(Graph& graph, GraphNode node);
  void launch(const RuntimeCall& call, ExecutableGraph& executable, Stream& stream);

  [[nodiscard]] bool is_capturing() const { return !captures_.empty(); }
  [[nodiscard]] bool is_being_captured(cudaGraph_t graph) const;
  cudaError_t begin_capture(Stream& stream, cudaStreamCaptureMode mode);
  cudaError_t end_capture(const RuntimeCall& call, Stream& stream, cudaGraph_t& graph);
  /// Adds a node at the place in the capture that the stream has reached.
  cudaError_t capture(Stream& stream, GraphNode node);
  cudaError_t capture(const RuntimeCall& call, Stream& stream, const Command& command);
  /// Makes a stream wait for an event, where either of them is part of a capture.
  cudaError_t capture_wait(const RuntimeCall& call, Stream& stream, const Event& event);

  // Each of these returns an error, and spoils the capture, if a capture forbids the call.
  cudaError_t check_use_of(const RuntimeCall& call, const Stream& stream);
  cudaError_t check_wait_for(const RuntimeCall& call, const CapturePoint& point);
  cudaError_t check_device_wait(const RuntimeCall& call);
  cudaError_t check_unsafe_call(const RuntimeCall& call);

  /// The calling thread's mode, from cudaThreadExchangeStreamCaptureMode.
  static cudaStreamCaptureMode& thread_mode();

  std::map<cudaGraph_t, Graph> graphs;
  std::map<cudaGraphExec_t, ExecutableGraph> executables;
  unsigned instantiated = 0;

 private:
  Clock launch_nodes(const Graph& graph, const Clock& start, ExecutableGraph& executable,
                     std::size_t& lanes_in_use);
  /// Spoils each running capture that `is_affected` accepts, and returns `code` if there is one.
  cudaError_t refuse(const RuntimeCall& call, fact::BadCapture::Reason reason, cudaError_t code,
                     const std::function<bool(const Capture&)>& is_affected);

  Context& context_;
  std::vector<std::shared_ptr<Capture>> captures_;
};

}  // namespace warpdiff::detail::harness
