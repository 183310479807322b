// The runtime API's graphs, and the capture of streams. The signatures are those of CUDA 13.

#include <algorithm>
#include <span>
#include <utility>

#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

using Nodes = std::span<const cudaGraphNode_t>;

cudaError_t graph_call(const char* name, cudaGraph_t handle,
                       const std::function<cudaError_t(const RuntimeCall&, Graph&)>& body) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    const auto graph = call.context.graphs.graphs.find(handle);
    return graph != call.context.graphs.graphs.end() ? body(call, graph->second)
                                                     : cudaErrorInvalidValue;
  });
}

cudaError_t executable_call(
    const char* name, cudaGraphExec_t handle,
    const std::function<cudaError_t(const RuntimeCall&, ExecutableGraph&)>& body) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    auto& all = call.context.graphs.executables;
    return all.contains(handle) ? body(call, all.at(handle)) : cudaErrorInvalidValue;
  });
}

/// A runtime_call about a node of an executable graph, or of any graph if `executable` is null.
cudaError_t node_call(const char* name, cudaGraphExec_t executable, cudaGraphNode_t handle,
                      const std::function<cudaError_t(GraphNode&)>& body) {
  const auto in = [&](Graph& graph) {
    return graph.nodes.contains(handle) ? body(graph.nodes.at(handle)) : cudaErrorInvalidValue;
  };
  if (executable != nullptr) {
    return executable_call(name, executable,
                           [&](const RuntimeCall&, ExecutableGraph& own) { return in(own.graph); });
  }
  return runtime_call(name, [&](const RuntimeCall& call) {
    for (auto& [unused, graph] : call.context.graphs.graphs) {
      if (graph.nodes.contains(handle)) {
        return in(graph);
      }
    }
    return cudaErrorInvalidValue;
  });
}

bool has_all(const Graph& graph, Nodes nodes) {
  return (nodes.empty() || nodes.data() != nullptr) &&
         std::ranges::all_of(nodes,
                             [&](cudaGraphNode_t node) { return graph.nodes.contains(node); });
}

/// `node` is absent if the call's parameters are not valid.
cudaError_t add_node(const char* name, cudaGraphNode_t* result, cudaGraph_t handle, Nodes after,
                     std::optional<GraphNode> node) {
  return graph_call(name, handle, [&](const RuntimeCall& call, Graph& graph) {
    if (result == nullptr || !node || !has_all(graph, after)) {
      return cudaErrorInvalidValue;
    }
    node->call = name;
    node->site = call.site;
    node->after.assign(after.begin(), after.end());
    return answer(result, call.context.graphs.add(graph, *std::move(node)));
  });
}

cudaError_t change_node(const char* name, cudaGraphExec_t executable, cudaGraphNode_t handle,
                        const std::optional<GraphNode>& fresh) {
  return node_call(name, executable, handle, [&](GraphNode& node) {
    if (!fresh || !fresh->command || !node.command ||
        fresh->command->index() != node.command->index()) {
      return cudaErrorInvalidValue;
    }
    node.command = fresh->command;
    return cudaSuccess;
  });
}

std::optional<GraphNode> node_of(const cudaKernelNodeParams* kernel) {
  if (kernel == nullptr || kernel->func == nullptr) {
    return std::nullopt;
  }
  LaunchRequest request{.shape = {kernel->gridDim, kernel->blockDim, kernel->sharedMemBytes},
                        .identity = identify_kernel(kernel->func)};
  return add_arguments(request, kernel->func, kernel->kernelParams)
             ? std::optional(GraphNode{.command = request})
             : std::nullopt;
}

std::optional<GraphNode> node_of(const cudaMemcpy3DParms* copy) {
  if (copy == nullptr) {
    return std::nullopt;
  }
  return GraphNode{.command =
                       CopyCommand{rows_at(copy->dstPtr, copy->dstPos),
                                   rows_at(copy->srcPtr, copy->srcPos), copy->extent, copy->kind}};
}

std::optional<GraphNode> node_of(const cudaMemsetParams* set) {
  if (set == nullptr || (set->elementSize != 1 && set->elementSize != 2 && set->elementSize != 4)) {
    return std::nullopt;
  }
  return GraphNode{.command = SetCommand{{set->dst, set->pitch},
                                         {set->width * set->elementSize, set->height, 1},
                                         static_cast<int>(set->value),
                                         set->elementSize}};
}

std::optional<GraphNode> node_of(const cudaHostNodeParams* host) {
  if (host == nullptr || host->fn == nullptr) {
    return std::nullopt;
  }
  return GraphNode{.command = HostFunctionCommand{[own = *host] { own.fn(own.userData); }}};
}

GraphNode row_copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return {.command = CopyCommand{{to}, {from}, {bytes, 1, 1}, kind}};
}

/// Answers a call that gives a list, or only its length if `list` is null.
cudaError_t give_nodes(Nodes nodes, cudaGraphNode_t* list, std::size_t* count) {
  if (count == nullptr || list == nullptr) {
    return answer(count, nodes.size());
  }
  std::fill_n(list, *count, nullptr);
  *count = std::min(*count, nodes.size());
  std::ranges::copy(nodes.first(*count), list);
  return cudaSuccess;
}

cudaError_t list_nodes(const char* name, cudaGraph_t handle, cudaGraphNode_t* list,
                       std::size_t* count, bool only_roots) {
  return graph_call(name, handle, [&](const RuntimeCall&, const Graph& graph) {
    std::vector<cudaGraphNode_t> nodes;
    for (const auto& [own, node] : graph.nodes) {
      if (!only_roots || node.after.empty()) {
        nodes.push_back(own);
      }
    }
    return give_nodes(nodes, list, count);
  });
}

cudaError_t change_edges(const char* name, cudaGraph_t handle, Nodes from, Nodes to, bool adds) {
  return graph_call(name, handle, [&](const RuntimeCall&, Graph& graph) {
    if (!has_all(graph, from) || !has_all(graph, to)) {
      return cudaErrorInvalidValue;
    }
    for (std::size_t edge = 0; edge < from.size(); ++edge) {
      std::vector<cudaGraphNode_t>& after = graph.nodes.at(to[edge]).after;
      const bool existed = std::erase(after, from[edge]) != 0;
      if (adds) {
        after.push_back(from[edge]);
      }
      if (existed == adds) {
        return cudaErrorInvalidValue;
      }
    }
    return cudaSuccess;
  });
}

/// Each node's type, and the positions of the nodes that it depends on.
auto shape_of(const Graph& graph) {
  std::map<cudaGraphNode_t, std::size_t> positions;
  for (const auto& [handle, node] : graph.nodes) {
    positions.emplace(handle, positions.size());
  }
  std::vector<std::pair<cudaGraphNodeType, std::vector<std::size_t>>> shape;
  for (const auto& [handle, node] : graph.nodes) {
    std::vector<std::size_t>& after = shape.emplace_back(node.type, 0).second;
    for (auto* const earlier : node.after) {
      after.push_back(positions.at(earlier));
    }
  }
  return shape;
}

cudaStreamCaptureStatus capture_status(const Stream& stream) {
  if (!stream.captured.capture) {
    return cudaStreamCaptureStatusNone;
  }
  return stream.captured.capture->is_invalid ? cudaStreamCaptureStatusInvalidated
                                             : cudaStreamCaptureStatusActive;
}

}  // namespace

// Defines the three calls that add a node of one type, change it, and change it in an executable.
#define WARPDIFF_NODE_CALLS(type, Parameters)                                                    \
  cudaError_t warpdiff_cudaGraphAdd##type##Node(cudaGraphNode_t* node, cudaGraph_t graph,        \
                                                const cudaGraphNode_t* after, std::size_t count, \
                                                const Parameters* parameters) {                  \
    return add_node("cudaGraphAdd" #type "Node", node, graph, {after, count},                    \
                    node_of(parameters));                                                        \
  }                                                                                              \
  cudaError_t warpdiff_cudaGraph##type##NodeSetParams(cudaGraphNode_t node,                      \
                                                      const Parameters* parameters) {            \
    return change_node("cudaGraph" #type "NodeSetParams", nullptr, node, node_of(parameters));   \
  }                                                                                              \
  cudaError_t warpdiff_cudaGraphExec##type##NodeSetParams(                                       \
      cudaGraphExec_t executable, cudaGraphNode_t node, const Parameters* parameters) {          \
    return change_node("cudaGraphExec" #type "NodeSetParams", executable, node,                  \
                       node_of(parameters));                                                     \
  }

extern "C" {

WARPDIFF_NODE_CALLS(Kernel, cudaKernelNodeParams)
WARPDIFF_NODE_CALLS(Memcpy, cudaMemcpy3DParms)
WARPDIFF_NODE_CALLS(Memset, cudaMemsetParams)
WARPDIFF_NODE_CALLS(Host, cudaHostNodeParams)

cudaError_t warpdiff_cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                              const cudaGraphNode_t* after, std::size_t count,
                                              void* to, const void* from, std::size_t bytes,
                                              cudaMemcpyKind kind) {
  return add_node("cudaGraphAddMemcpyNode1D", node, graph, {after, count},
                  row_copy(to, from, bytes, kind));
}

cudaError_t warpdiff_cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable,
                                                        cudaGraphNode_t node, void* to,
                                                        const void* from, std::size_t bytes,
                                                        cudaMemcpyKind kind) {
  return change_node("cudaGraphExecMemcpyNodeSetParams1D", executable, node,
                     row_copy(to, from, bytes, kind));
}

cudaError_t warpdiff_cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                           const cudaGraphNode_t* after, std::size_t count) {
  return add_node("cudaGraphAddEmptyNode", node, graph, {after, count}, GraphNode{});
}

cudaError_t warpdiff_cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                              const cudaGraphNode_t* after, std::size_t count,
                                              cudaMemAllocNodeParams* request) {
  const char* const name = "cudaGraphAddMemAllocNode";
  const cudaError_t status = runtime_call(name, [&](const RuntimeCall& call) {
    return request == nullptr ? cudaErrorInvalidValue
                              : perform(call, AllocateCommand{.result = &request->dptr,
                                                              .bytes = request->bytesize,
                                                              .is_pooled = true,
                                                              .is_owned = true});
  });
  return status != cudaSuccess ? status
                               : add_node(name, node, graph, {after, count},
                                          GraphNode{.type = cudaGraphNodeTypeMemAlloc});
}

cudaError_t warpdiff_cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                             const cudaGraphNode_t* after, std::size_t count,
                                             void* pointer) {
  return add_node("cudaGraphAddMemFreeNode", node, graph, {after, count},
                  GraphNode{.command = FreeCommand{pointer}});
}

cudaError_t warpdiff_cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                                const cudaGraphNode_t* after, std::size_t count,
                                                cudaGraph_t child) {
  std::optional<GraphNode> parent;
  if (const ContextLock lock; lock.context.graphs.graphs.contains(child)) {
    parent = {.type = cudaGraphNodeTypeGraph,
              .child = std::make_shared<Graph>(lock.context.graphs.graphs.at(child))};
  }
  return add_node("cudaGraphAddChildGraphNode", node, graph, {after, count}, parent);
}

cudaError_t warpdiff_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                              const cudaGraphNode_t* to, const void* /*edge_data*/,
                                              std::size_t count) {
  return change_edges("cudaGraphAddDependencies", graph, {from, count}, {to, count}, /*adds=*/true);
}

cudaError_t warpdiff_cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                 const cudaGraphNode_t* to,
                                                 const void* /*edge_data*/, std::size_t count) {
  return change_edges("cudaGraphRemoveDependencies", graph, {from, count}, {to, count},
                      /*adds=*/false);
}

cudaError_t warpdiff_cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return runtime_call("cudaGraphCreate", [&](const RuntimeCall& call) {
    return flags != 0 || graph == nullptr ? cudaErrorInvalidValue
                                          : answer(graph, call.context.graphs.create());
  });
}

cudaError_t warpdiff_cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  return graph_call("cudaGraphClone", original, [&](const RuntimeCall& call, const Graph& graph) {
    Graph copy;
    std::map<cudaGraphNode_t, cudaGraphNode_t> twins;
    for (const auto& [handle, node] : graph.nodes) {
      twins[handle] = call.context.graphs.add(copy, node);
    }
    for (auto& [handle, node] : copy.nodes) {
      std::ranges::transform(node.after, node.after.begin(),
                             [&](cudaGraphNode_t old) { return twins.at(old); });
    }
    return answer(clone, call.context.graphs.create(std::move(copy)));
  });
}

cudaError_t warpdiff_cudaGraphDestroy(cudaGraph_t graph) {
  return graph_call("cudaGraphDestroy", graph, [&](const RuntimeCall& call, const Graph&) {
    if (call.context.graphs.is_being_captured(graph)) {
      return cudaErrorIllegalState;
    }
    call.context.graphs.graphs.erase(graph);
    return cudaSuccess;
  });
}

cudaError_t warpdiff_cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes,
                                       std::size_t* count) {
  return list_nodes("cudaGraphGetNodes", graph, nodes, count, /*only_roots=*/false);
}

cudaError_t warpdiff_cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes,
                                           std::size_t* count) {
  return list_nodes("cudaGraphGetRootNodes", graph, nodes, count, /*only_roots=*/true);
}

cudaError_t warpdiff_cudaGraphNodeGetType(cudaGraphNode_t handle, cudaGraphNodeType* type) {
  return node_call("cudaGraphNodeGetType", nullptr, handle,
                   [&](const GraphNode& node) { return answer(type, node.type); });
}

cudaError_t warpdiff_cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t handle) {
  return graph_call(
      "cudaGraphInstantiate", handle, [&](const RuntimeCall& call, const Graph& graph) {
        if (executable == nullptr || graph.sorted().size() != graph.nodes.size()) {
          return cudaErrorInvalidValue;
        }
        Graphs& graphs = call.context.graphs;
        *executable = pointer_at<CUgraphExec_st>(++call.context.streams.last_handle);
        graphs.executables[*executable] = {graph, "graph " + std::to_string(++graphs.instantiated)};
        return cudaSuccess;
      });
}

cudaError_t warpdiff_cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph) {
  return warpdiff_cudaGraphInstantiate(executable, graph);
}

cudaError_t warpdiff_cudaGraphExecUpdate(cudaGraphExec_t handle, cudaGraph_t source,
                                         cudaGraphExecUpdateResultInfo* outcome) {
  return executable_call("cudaGraphExecUpdate", handle,
                         [&](const RuntimeCall& call, ExecutableGraph& executable) {
                           const auto graph = call.context.graphs.graphs.find(source);
                           if (graph == call.context.graphs.graphs.end() || outcome == nullptr) {
                             return cudaErrorInvalidValue;
                           }
                           if (shape_of(graph->second) != shape_of(executable.graph)) {
                             *outcome = {cudaGraphExecUpdateErrorTopologyChanged};
                             return cudaErrorGraphExecUpdateFailure;
                           }
                           auto own = executable.graph.nodes.begin();
                           for (const auto& [unused, node] : graph->second.nodes) {
                             GraphNode updated = node;
                             updated.after = own->second.after;
                             own++->second = std::move(updated);
                           }
                           *outcome = {cudaGraphExecUpdateSuccess};
                           return cudaSuccess;
                         });
}

cudaError_t warpdiff_cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t /*stream*/) {
  return executable_call("cudaGraphUpload", executable,
                         [](const RuntimeCall&, const ExecutableGraph&) { return cudaSuccess; });
}

cudaError_t warpdiff_cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t in) {
  return executable_call("cudaGraphLaunch", handle,
                         [&](const RuntimeCall& call, ExecutableGraph& executable) {
                           Graphs& graphs = call.context.graphs;
                           Stream* const stream = call.find_stream(in);
                           if (stream == nullptr) {
                             return call.reject_stream();
                           }
                           if (stream->captured.capture) {
                             return graphs.check_wait_for(call, stream->captured);
                           }
                           if (!call.sink.accepts_launches()) {
                             return call.unsupported(fact::UnsupportedCall::function);
                           }
                           const cudaError_t status = graphs.check_use_of(call, *stream);
                           if (status == cudaSuccess) {
                             graphs.launch(call, executable, *stream);
                           }
                           return status;
                         });
}

cudaError_t warpdiff_cudaGraphExecDestroy(cudaGraphExec_t handle) {
  return executable_call("cudaGraphExecDestroy", handle,
                         [&](const RuntimeCall& call, const ExecutableGraph& executable) {
                           for (const Stream& lane : executable.lanes) {
                             call.context.streams.retire(lane);
                           }
                           call.context.graphs.executables.erase(handle);
                           return cudaSuccess;
                         });
}

cudaError_t warpdiff_cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return stream_call("cudaStreamBeginCapture", handle,
                     [&](const RuntimeCall& call, Stream& stream) {
                       return call.context.graphs.begin_capture(stream, mode);
                     });
}

cudaError_t warpdiff_cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return stream_call("cudaStreamEndCapture", handle, [&](const RuntimeCall& call, Stream& stream) {
    cudaGraph_t unwanted = nullptr;
    return call.context.graphs.end_capture(call, stream, graph != nullptr ? *graph : unwanted);
  });
}

cudaError_t warpdiff_cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return stream_call("cudaStreamIsCapturing", handle,
                     [&](const RuntimeCall&, const Stream& stream) {
                       return answer(status, capture_status(stream));
                     });
}

cudaError_t warpdiff_cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                              unsigned long long* id, cudaGraph_t* graph,
                                              const cudaGraphNode_t** after, const void** edge_data,
                                              std::size_t* count) {
  return stream_call("cudaStreamGetCaptureInfo", handle,
                     [&](const RuntimeCall&, const Stream& stream) {
                       if (const auto& [capture, nodes] = stream.captured; capture) {
                         answer(id, address_of(capture->graph));
                         answer(graph, capture->graph);
                         answer(after, nodes.data());
                         answer(edge_data, nullptr);
                         answer(count, nodes.size());
                       }
                       return answer(status, capture_status(stream));
                     });
}

// CUDA 12's versions of three calls, from before edges had data.

cudaError_t warpdiff_cudaGraphAddDependencies_v1(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                 const cudaGraphNode_t* to, std::size_t count) {
  return warpdiff_cudaGraphAddDependencies(graph, from, to, nullptr, count);
}

cudaError_t warpdiff_cudaGraphRemoveDependencies_v1(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                    const cudaGraphNode_t* to, std::size_t count) {
  return warpdiff_cudaGraphRemoveDependencies(graph, from, to, nullptr, count);
}

cudaError_t warpdiff_cudaStreamGetCaptureInfo_v1(cudaStream_t handle,
                                                 cudaStreamCaptureStatus* status,
                                                 unsigned long long* id) {
  return warpdiff_cudaStreamGetCaptureInfo(handle, status, id, nullptr, nullptr, nullptr, nullptr);
}

cudaError_t warpdiff_cudaStreamGetCaptureInfo_v2(cudaStream_t handle,
                                                 cudaStreamCaptureStatus* status,
                                                 unsigned long long* id, cudaGraph_t* graph,
                                                 const cudaGraphNode_t** after,
                                                 std::size_t* count) {
  return warpdiff_cudaStreamGetCaptureInfo(handle, status, id, graph, after, nullptr, count);
}

cudaError_t warpdiff_cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return mode == nullptr ? cudaErrorInvalidValue
                         : answer(mode, std::exchange(Graphs::thread_mode(), *mode));
}

}  // extern "C"

#undef WARPDIFF_NODE_CALLS

}  // namespace warpdiff::detail::harness
