#include "harness/order/graph.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {
namespace {

cudaGraphNodeType type_of(const Command& command) {
  if (std::holds_alternative<CopyCommand>(command)) {
    return cudaGraphNodeTypeMemcpy;
  }
  if (std::holds_alternative<FreeCommand>(command)) {
    return cudaGraphNodeTypeMemFree;
  }
  if (std::holds_alternative<SetCommand>(command)) {
    return cudaGraphNodeTypeMemset;
  }
  return std::holds_alternative<HostFunctionCommand>(command) ? cudaGraphNodeTypeHost
                                                              : cudaGraphNodeTypeKernel;
}

/// Whether the nodes, and all that they depend on, are the whole graph.
bool reach_all(const Graph& graph, std::vector<cudaGraphNode_t> open) {
  std::set<cudaGraphNode_t> reached;
  while (!open.empty()) {
    auto* const node = open.back();
    open.pop_back();
    if (reached.insert(node).second) {
      const std::vector<cudaGraphNode_t>& after = graph.nodes.at(node).after;
      open.insert(open.end(), after.begin(), after.end());
    }
  }
  return reached.size() == graph.nodes.size();
}

}  // namespace

std::vector<cudaGraphNode_t> Graph::sorted() const {
  std::map<cudaGraphNode_t, std::size_t> waiting;
  std::multimap<cudaGraphNode_t, cudaGraphNode_t> followers;
  std::set<cudaGraphNode_t> ready;
  for (const auto& [handle, node] : nodes) {
    for (auto* const earlier : node.after) {
      followers.emplace(earlier, handle);
    }
    if ((waiting[handle] = node.after.size()) == 0) {
      ready.insert(handle);
    }
  }
  std::vector<cudaGraphNode_t> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (auto [edge, end] = followers.equal_range(order.back()); edge != end; ++edge) {
      if (--waiting[edge->second] == 0) {
        ready.insert(edge->second);
      }
    }
  }
  return order;
}

cudaGraph_t Graphs::create(Graph graph) {
  auto* const handle = pointer_at<CUgraph_st>(++context_.streams.last_handle);
  graphs[handle] = std::move(graph);
  return handle;
}

cudaGraphNode_t Graphs::add(Graph& graph, GraphNode node) {
  auto* const handle = pointer_at<CUgraphNode_st>(++context_.streams.last_handle);
  if (node.command) {
    node.type = type_of(*node.command);
    node.command = owned(*node.command);
  }
  graph.nodes[handle] = std::move(node);
  return handle;
}

// A node goes on in the stream of a node that it depends on, unless another has taken that over.
Clock Graphs::launch_nodes(const Graph& graph, const Clock& start, ExecutableGraph& executable,
                           std::size_t& lanes_in_use) {
  std::map<cudaGraphNode_t, Clock> ends;
  std::map<cudaGraphNode_t, Stream*> free_lanes;
  Clock end = start;
  for (auto* const handle : graph.sorted()) {
    const GraphNode& node = graph.nodes.at(handle);
    Clock clock = start;
    Stream* lane = nullptr;
    for (auto* const earlier : node.after) {
      clock.join(ends[earlier]);
      lane = lane != nullptr || !node.command ? lane : std::exchange(free_lanes[earlier], nullptr);
    }
    if (node.child) {
      clock = launch_nodes(*node.child, clock, executable, lanes_in_use);
    } else if (node.command) {
      const bool follows_one = lane != nullptr && node.after.size() == 1;
      if (lane == nullptr && lanes_in_use == executable.lanes.size()) {
        executable.lanes.push_back(context_.streams.make(Stream::Kind::of_graph, executable.name));
      }
      lane = lane != nullptr ? lane : &executable.lanes[lanes_in_use++];
      if (!follows_one) {
        lane->before_launch.reset();
      }
      const RuntimeCall call(node.call, node.site);
      if (call.sink.errors.sticky() == cudaSuccess) {
        context_.queue.submit(call, *node.command, *lane, /*is_async=*/true, clock);
      }
      clock = lane->clock;
      free_lanes[handle] = lane;
    }
    end.join(clock);
    ends[handle] = std::move(clock);
  }
  return end;
}

void Graphs::launch(const RuntimeCall& call, ExecutableGraph& executable, Stream& stream) {
  std::size_t lanes_in_use = 0;
  executable.last_launch =
      launch_nodes(executable.graph, context_.queue.mark(call, stream, executable.last_launch),
                   executable, lanes_in_use);
  context_.streams.advance(stream, executable.last_launch);
}

cudaStreamCaptureMode& Graphs::thread_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

bool Graphs::is_being_captured(cudaGraph_t graph) const {
  return std::ranges::count(captures_, graph, &Capture::graph) != 0;
}

cudaError_t Graphs::begin_capture(Stream& stream, cudaStreamCaptureMode mode) {
  if (stream.kind == Stream::Kind::legacy) {
    return cudaErrorStreamCaptureUnsupported;
  }
  if (stream.captured.capture) {
    return cudaErrorIllegalState;
  }
  stream.captured = {std::make_shared<Capture>(Capture{create(), &stream, mode})};
  captures_.push_back(stream.captured.capture);
  return cudaSuccess;
}

cudaError_t Graphs::end_capture(const RuntimeCall& call, Stream& stream, cudaGraph_t& graph) {
  graph = nullptr;
  const std::shared_ptr<Capture> own = stream.captured.capture;
  if (!own) {
    return cudaErrorIllegalState;
  }
  const auto is_own = [&](const Capture& capture) { return &capture == own.get(); };
  if (own->origin != &stream) {
    return refuse(call, fact::BadCapture::wrong_end, cudaErrorStreamCaptureUnmatched, is_own);
  }
  cudaError_t status = own->is_invalid ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
  if (own->mode != cudaStreamCaptureModeRelaxed && own->thread != std::this_thread::get_id()) {
    status = refuse(call, fact::BadCapture::wrong_end, cudaErrorStreamCaptureWrongThread, is_own);
  } else if (status == cudaSuccess && !reach_all(graphs.at(own->graph), stream.captured.nodes)) {
    status = refuse(call, fact::BadCapture::not_joined, cudaErrorStreamCaptureUnjoined, is_own);
  }
  own->has_ended = true;
  std::erase(captures_, own);
  for (Stream* other : context_.streams.all_streams()) {
    if (other->captured.capture == own) {
      other->captured = {};
    }
  }
  if (status == cudaSuccess) {
    graph = own->graph;
  } else {
    graphs.erase(own->graph);
  }
  return status;
}

cudaError_t Graphs::capture(Stream& stream, GraphNode node) {
  CapturePoint& point = stream.captured;
  if (point.capture->is_invalid) {
    return cudaErrorStreamCaptureInvalidated;
  }
  node.after = point.nodes;
  point.nodes = {add(graphs.at(point.capture->graph), std::move(node))};
  return cudaSuccess;
}

cudaError_t Graphs::capture(const RuntimeCall& call, Stream& stream, const Command& command) {
  GraphNode node{.call = call.name, .site = call.site};
  if (const auto* library = std::get_if<LibraryCommand>(&command);
      library != nullptr && library->returns_to_host) {
    return check_wait_for(call, stream.captured);
  }
  // A graph's allocation has the same address in each launch, so it is made once and kept.
  if (const auto* request = std::get_if<AllocateCommand>(&command)) {
    AllocateCommand kept = *request;
    kept.is_owned = true;
    node.type = cudaGraphNodeTypeMemAlloc;
    if (const cudaError_t status = perform(call, kept); status != cudaSuccess) {
      return status;
    }
  } else {
    node.command = command;
  }
  return capture(stream, std::move(node));
}

cudaError_t Graphs::capture_wait(const RuntimeCall& call, Stream& stream, const Event& event) {
  CapturePoint& point = stream.captured;
  const std::shared_ptr<Capture>& theirs = event.captured.capture;
  const auto is_either = [&](const Capture& capture) {
    return &capture == point.capture.get() || &capture == theirs.get();
  };
  if (theirs && theirs->has_ended) {
    return cudaErrorInvalidValue;
  }
  if (!theirs) {
    return event.recorded ? refuse(call, fact::BadCapture::crosses_boundary,
                                   cudaErrorStreamCaptureIsolation, is_either)
                          : cudaSuccess;
  }
  if (stream.kind == Stream::Kind::legacy) {
    return refuse(call, fact::BadCapture::uses_default_stream, cudaErrorStreamCaptureImplicit,
                  is_either);
  }
  if (point.capture && point.capture != theirs) {
    return refuse(call, fact::BadCapture::crosses_boundary, cudaErrorStreamCaptureMerge, is_either);
  }
  point.capture = theirs;
  for (auto* const node : event.captured.nodes) {
    if (std::ranges::count(point.nodes, node) == 0) {
      point.nodes.push_back(node);
    }
  }
  return cudaSuccess;
}

cudaError_t Graphs::refuse(const RuntimeCall& call, fact::BadCapture::Reason reason,
                           cudaError_t code,
                           const std::function<bool(const Capture&)>& is_affected) {
  cudaError_t status = cudaSuccess;
  for (const std::shared_ptr<Capture>& capture : captures_) {
    if (!is_affected(*capture)) {
      continue;
    }
    if (!std::exchange(capture->is_invalid, true) && status == cudaSuccess) {
      call.report({.kind = Kind::invalid_launch, .fact = fact::BadCapture{reason, call.name}});
    }
    status = code;
  }
  return status;
}

cudaError_t Graphs::check_use_of(const RuntimeCall& call, const Stream& stream) {
  return refuse(call, fact::BadCapture::uses_default_stream, cudaErrorStreamCaptureImplicit,
                [&](const Capture& capture) {
                  return stream.kind == Stream::Kind::legacy &&
                         std::ranges::any_of(context_.streams.all_streams(),
                                             [&](const Stream* other) {
                                               return other->kind == Stream::Kind::blocking &&
                                                      other->captured.capture.get() == &capture;
                                             });
                });
}

cudaError_t Graphs::check_wait_for(const RuntimeCall& call, const CapturePoint& point) {
  return refuse(call, fact::BadCapture::waits, cudaErrorStreamCaptureUnsupported,
                [&](const Capture& capture) { return &capture == point.capture.get(); });
}

cudaError_t Graphs::check_device_wait(const RuntimeCall& call) {
  return refuse(call, fact::BadCapture::waits, cudaErrorStreamCaptureUnsupported,
                [](const Capture& /*capture*/) { return true; });
}

cudaError_t Graphs::check_unsafe_call(const RuntimeCall& call) {
  return refuse(call, fact::BadCapture::unsafe_call, cudaErrorStreamCaptureUnsupported,
                [](const Capture& capture) {
                  if (thread_mode() == cudaStreamCaptureModeRelaxed ||
                      capture.mode == cudaStreamCaptureModeRelaxed) {
                    return false;
                  }
                  return capture.thread == std::this_thread::get_id() ||
                         (thread_mode() == cudaStreamCaptureModeGlobal &&
                          capture.mode == cudaStreamCaptureModeGlobal);
                });
}

}  // namespace warpdiff::detail::harness
