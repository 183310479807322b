// Prints how the runtime answers calls at the edges of its API, one case to a line. It uses no
// managed memory, and no handle after its end.
// Not for clang-tidy: it launches kernels.

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

namespace {

__global__ void idle() {}

__global__ void __launch_bounds__(64) narrow() {}

__global__ void tiled(int* out) {
  __shared__ int tile[2048];
  tile[threadIdx.x] = 1;
  __syncthreads();
  *out = tile[0];
}

__device__ int table[4];

/// A call's status, and a value that it may have set.
long long value = 0;

void show(const char* text, cudaError_t status) {
  std::printf("%s: %s %lld\n", text, cudaGetErrorName(status), value);
  value = 0;
  (void)cudaGetLastError();
}

#define ASK(...) show(#__VA_ARGS__, (__VA_ARGS__))
#define ASK_FOR(Type, ...)                    \
  do {                                        \
    Type got{};                               \
    const cudaError_t status = (__VA_ARGS__); \
    value = static_cast<long long>(got);      \
    show(#__VA_ARGS__, status);               \
  } while (false)
#define LAUNCH(...) show(#__VA_ARGS__, ((__VA_ARGS__), cudaGetLastError()))

void ask_about_the_device() {
  ASK(cudaSetDevice(-1));
  ASK_FOR(int, cudaDeviceGetAttribute(&got, cudaDevAttrWarpSize, 0));
  ASK_FOR(int, cudaDeviceGetAttribute(&got, cudaDevAttrWarpSize, 99));
  ASK_FOR(int, cudaDeviceGetAttribute(&got, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  ASK_FOR(int, cudaDeviceGetAttribute(&got, cudaDevAttrMaxBlocksPerMultiprocessor, 0));
  ASK_FOR(int, cudaDeviceGetAttribute(&got, cudaDevAttrMemoryPoolsSupported, 0));
  ASK_FOR(std::size_t, cudaDeviceGetLimit(&got, cudaLimitStackSize));
  ASK_FOR(std::size_t, cudaDeviceGetLimit(&got, cudaLimitMallocHeapSize));
  ASK_FOR(int, cudaDeviceGetStreamPriorityRange(nullptr, &got));
}

void ask_about_kernels(int* device) {
  ASK_FOR(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&got, idle, 32, 0));
  ASK_FOR(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&got, idle, 200, 0));
  ASK_FOR(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&got, tiled, 64, 20000));
  ASK_FOR(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&got, tiled, 64, 60000));
  ASK_FOR(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&got, narrow, 96, 0));
  ASK_FOR(int, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&got, idle, -1, 0));
  LAUNCH(idle<<<dim3(1, 65536), 1>>>());
  LAUNCH(idle<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(idle<<<1, 0>>>());
  LAUNCH(narrow<<<1, 65>>>());
  LAUNCH(tiled<<<1, 1, 40960>>>(device));
  LAUNCH(tiled<<<1, 1, 40961>>>(device));
  ASK(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  ASK(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 16));
  LAUNCH(tiled<<<1, 1, 1 << 16>>>(device));
}

void ask_about_memory(int* device) {
  std::vector<int> host(64);
  void* other = nullptr;
  ASK(cudaMalloc(&other, 0));
  ASK(cudaMalloc(&other, std::size_t{1} << 50));
  ASK(cudaFree(nullptr));
  ASK(cudaFree(device + 1));
  ASK(cudaFreeHost(device));
  ASK(cudaHostAlloc(&other, 4, 0x40));
  ASK(cudaHostUnregister(host.data()));
  ASK_FOR(std::size_t, cudaMallocPitch(&other, &got, 513, 2));
  ASK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyDefault));
  ASK(cudaMemcpy(nullptr, host.data(), 4, cudaMemcpyHostToDevice));
  ASK(cudaMemcpy(device, host.data(), 4, static_cast<cudaMemcpyKind>(7)));
  ASK(cudaMemcpy2D(device, 8, host.data(), 16, 16, 2, cudaMemcpyHostToDevice));
  ASK(cudaMemset(host.data(), 0, 4));
  ASK(cudaMemcpyToSymbol(table, host.data(), 8, 12));
  ASK_FOR(std::size_t, cudaGetSymbolSize(&got, table));
}

void ask_about_streams(cudaStream_t stream, cudaEvent_t event) {
  cudaEvent_t untimed = nullptr;
  cudaStream_t urgent = nullptr;
  ASK(cudaEventQuery(event));
  ASK(cudaStreamWaitEvent(stream, event));
  ASK(cudaStreamWaitEvent(stream, event, 8));
  ASK_FOR(float, cudaEventElapsedTime(&got, event, event));
  ASK(cudaEventCreateWithFlags(&untimed, cudaEventInterprocess));
  ASK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  ASK(cudaEventRecord(untimed, stream));
  ASK_FOR(float, cudaEventElapsedTime(&got, untimed, untimed));
  ASK(cudaStreamCreateWithFlags(&urgent, 2));
  ASK(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, -99));
  ASK_FOR(int, cudaStreamGetPriority(urgent, &got));
  ASK_FOR(unsigned, cudaStreamGetFlags(urgent, &got));
  ASK(cudaLaunchHostFunc(stream, nullptr, nullptr));
}

/// Makes a call while `stream` is being captured, and then ends the capture.
#define DURING_CAPTURE(mode, ...)                                          \
  do {                                                                     \
    cudaGraph_t graph = nullptr;                                           \
    (void)cudaStreamBeginCapture(stream, cudaStreamCaptureMode##mode);     \
    show("in a " #mode " capture, " #__VA_ARGS__, (__VA_ARGS__));          \
    ASK_FOR(cudaStreamCaptureStatus, cudaStreamIsCapturing(stream, &got)); \
    ASK(cudaStreamEndCapture(stream, &graph));                             \
  } while (false)

void ask_about_capture(cudaStream_t stream, cudaEvent_t event, int* device) {
  cudaStream_t side = nullptr;
  cudaGraph_t none = nullptr;
  void* other = nullptr;
  int host = 0;
  (void)cudaStreamCreate(&side);
  ASK(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
  ASK(cudaStreamEndCapture(stream, &none));
  DURING_CAPTURE(Global, cudaMemsetAsync(device, 0, 4, stream));
  DURING_CAPTURE(Global, cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  DURING_CAPTURE(Global, cudaStreamSynchronize(stream));
  DURING_CAPTURE(Global, cudaStreamQuery(stream));
  DURING_CAPTURE(Global, cudaStreamSynchronize(side));
  DURING_CAPTURE(Relaxed, cudaStreamSynchronize(side));
  DURING_CAPTURE(Global, cudaStreamQuery(side));
  DURING_CAPTURE(Global, cudaEventQuery(event));
  DURING_CAPTURE(Global, (cudaEventRecord(event, side), cudaEventSynchronize(event)));
  DURING_CAPTURE(Relaxed, cudaDeviceSynchronize());
  DURING_CAPTURE(Global, cudaMalloc(&other, 4));
  DURING_CAPTURE(Relaxed, cudaMalloc(&other, 4));
  DURING_CAPTURE(Global, cudaFree(other));
  DURING_CAPTURE(Relaxed, cudaMemcpy(&host, device, 4, cudaMemcpyDeviceToHost));
  DURING_CAPTURE(Global, cudaMemsetAsync(device, 0, 4, cudaStreamLegacy));
  DURING_CAPTURE(Global, cudaMemcpyAsync(device, &host, 4, cudaMemcpyHostToDevice, stream));
  DURING_CAPTURE(Global, (cudaEventRecord(event, stream), cudaEventQuery(event)));
  DURING_CAPTURE(Global, (cudaEventRecord(event, stream), cudaEventSynchronize(event)));
  DURING_CAPTURE(Global, (cudaEventRecord(event, side), cudaStreamWaitEvent(stream, event)));
  DURING_CAPTURE(Global, (cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event)));
  DURING_CAPTURE(Global, (cudaEventRecord(event, stream), cudaStreamWaitEvent(side, event),
                          cudaMemsetAsync(device, 0, 4, side)));
}

void ask_about_graphs(int* device) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaGraphNode_t first = nullptr;
  cudaGraphNode_t second = nullptr;
  cudaGraphExecUpdateResultInfo update{};
  cudaMemsetParams set{device, 0, 0, 3, 1, 1};
  ASK(cudaGraphCreate(&graph, 1));
  ASK(cudaGraphCreate(&graph, 0));
  ASK(cudaGraphAddMemsetNode(&first, graph, nullptr, 0, &set));
  set.elementSize = 4;
  ASK(cudaGraphAddMemsetNode(&first, graph, nullptr, 0, &set));
  ASK(cudaGraphInstantiate(&executable, graph));
  ASK(cudaGraphExecUpdate(executable, graph, &update));
  ASK(cudaGraphAddEmptyNode(&second, graph, &first, 1));
  ASK(cudaGraphExecUpdate(executable, graph, &update));
  ASK_FOR(int, (got = update.result, cudaSuccess));
  ASK_FOR(std::size_t, cudaGraphGetNodes(graph, nullptr, &got));
  ASK_FOR(std::size_t, cudaGraphGetRootNodes(graph, nullptr, &got));
#if CUDART_VERSION >= 13000
  ASK(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
  ASK(cudaGraphRemoveDependencies(graph, &second, &first, nullptr, 1));
  ASK(cudaGraphAddDependencies(graph, &second, &first, nullptr, 1));
#endif
  ASK(cudaGraphInstantiate(&executable, graph));
}

cudaError_t launch_in_clusters(unsigned blocks, unsigned size) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {size, 1, 1};
  const cudaLaunchConfig_t config{blocks, 32, 0, nullptr, &cluster, 1};
  return cudaLaunchKernelEx(&config, idle);
}

void ask_about_clusters() {
  ASK(launch_in_clusters(16, 8));
  ASK(launch_in_clusters(16, 3));
  ASK(launch_in_clusters(16, 0));
  ASK(launch_in_clusters(16, 16));
  ASK(cudaFuncSetAttribute(idle, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  ASK(launch_in_clusters(16, 16));
  ASK(launch_in_clusters(32, 32));
}

/// Valid arguments of cuTensorMapEncodeTiled.
struct MapArguments {
  int type = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  unsigned rank = 2;
  int offset = 0;
  cuuint64_t sizes[6] = {64, 64, 4, 4, 4, 4};
  cuuint64_t strides[5] = {128, 8192, 32768, 131072, 524288};
  cuuint32_t box[6] = {16, 8, 1, 1, 1, 1};
  cuuint32_t steps[6] = {1, 1, 1, 1, 1, 1};
  int interleave = 0;
  int swizzle = 0;
  int promotion = 0;
  int fill = 0;
};

cudaError_t encode(const MapArguments& m, int* device) {
  void* function = nullptr;
#if CUDART_VERSION >= 13000
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, 0);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, 0);
#endif
  CUtensorMap map;
  return static_cast<cudaError_t>(reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function)(
      &map, static_cast<CUtensorMapDataType>(m.type), m.rank, device + m.offset, m.sizes, m.strides,
      m.box, m.steps, static_cast<CUtensorMapInterleave>(m.interleave),
      static_cast<CUtensorMapSwizzle>(m.swizzle), static_cast<CUtensorMapL2promotion>(m.promotion),
      static_cast<CUtensorMapFloatOOBfill>(m.fill)));
}

#define ENCODE_WITH(...)                   \
  do {                                     \
    MapArguments m;                        \
    (__VA_ARGS__);                         \
    show(#__VA_ARGS__, encode(m, device)); \
  } while (false)

void ask_about_tensor_maps(int* device) {
  ENCODE_WITH(m.rank = 0);
  ENCODE_WITH(m.rank = 5);
  ENCODE_WITH(m.rank = 6);
  ENCODE_WITH(m.offset = 2);
  ENCODE_WITH(m.offset = 4, m.swizzle = 3);
  ENCODE_WITH(m.sizes[0] = 0);
  ENCODE_WITH(m.sizes[0] = 1ULL << 32);
  ENCODE_WITH(m.sizes[0] = (1ULL << 32) + 1);
  ENCODE_WITH(m.strides[0] = 0);
  ENCODE_WITH(m.strides[0] = 8);
  ENCODE_WITH(m.strides[0] = 1ULL << 40);
  ENCODE_WITH(m.box[0] = 4);
  ENCODE_WITH(m.box[1] = 0);
  ENCODE_WITH(m.box[1] = 257);
  ENCODE_WITH(m.rank = 3, m.box[0] = 256, m.box[1] = 228, m.box[2] = 2);
  ENCODE_WITH(m.rank = 3, m.box[0] = 256, m.box[1] = 229, m.box[2] = 2);
  ENCODE_WITH(m.steps[0] = 0);
  ENCODE_WITH(m.steps[1] = 9);
  ENCODE_WITH(m.swizzle = 1, m.box[0] = 24);
  ENCODE_WITH(m.swizzle = 4);
  ENCODE_WITH(m.interleave = 1);
  ENCODE_WITH(m.interleave = 2, m.rank = 3);
  ENCODE_WITH(m.interleave = 2, m.rank = 3, m.offset = 4);
  ENCODE_WITH(m.fill = 1);
  ENCODE_WITH(m.fill = 1, m.type = 2);
  ENCODE_WITH(m.promotion = 4);
  ENCODE_WITH(m.type = 13);
}

}  // namespace

int main() {
  int* device = nullptr;
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  ASK(cudaMalloc(&device, 256));
  ASK(cudaStreamCreate(&stream));
  ASK(cudaEventCreate(&event));
  ask_about_the_device();
  ask_about_kernels(device);
  ask_about_memory(device);
  ask_about_streams(stream, event);
  ask_about_capture(stream, event, device);
  ask_about_graphs(device);
  ask_about_clusters();
  ask_about_tensor_maps(device);
}
