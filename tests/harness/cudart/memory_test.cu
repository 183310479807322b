// Correct uses of the runtime API's memory.
// Not for clang-tidy: it launches kernels.

#include <array>
#include <cstdint>
#include <numeric>

#include "support.hpp"

namespace {

using cases::has_no_findings;
using runtime::fetch;
using testing::ElementsAre;
using warpdiff::Harness;
using warpdiff::Kind;

__constant__ int weights[2] = {1, 1};
__device__ int visits;
__device__ int table[4];
__device__ int* stashed;
__managed__ int total = 10;

__global__ void add_index(int* values) {
  values[threadIdx.x] += static_cast<int>(threadIdx.x);
}

__global__ void weigh(int* out) {
  out[threadIdx.x] = weights[threadIdx.x];
  atomicAdd(&visits, 1);
}

__global__ void add_to_total() {
  atomicAdd(&total, 1);
}

__global__ void double_stashed() {
  stashed[threadIdx.x] *= 2;
}

__global__ void copy_table(const int* from) {
  table[0] = from[1];
}

struct Node {
  Node* next;
  std::uintptr_t payload;
};

__global__ void sum_list(const Node* node, int* sum) {
  *sum = 0;
  for (; node != nullptr; node = node->next) {
    *sum += *reinterpret_cast<const int*>(node->payload);
  }
}

/// The GPU contracts this to an FMA, so the two sides' bits differ.
__global__ void polynomial(float* out) {
  const float x = 1.0F + static_cast<float>(threadIdx.x) / 37.0F;
  out[threadIdx.x] = (x * x + 0.3F) * x + 0.7F;
}

__global__ void number_rows(int* grid, std::size_t pitch) {
  reinterpret_cast<int*>(reinterpret_cast<char*>(grid) + threadIdx.y * pitch)[threadIdx.x] +=
      static_cast<int>(10 * threadIdx.y);
}

template <class T>
T* upload(const T& value) {
  T* device = nullptr;
  EXPECT_CUDA(cudaMalloc(&device, sizeof value));
  EXPECT_CUDA(cudaMemcpy(device, &value, sizeof value, cudaMemcpyHostToDevice));
  return device;
}

TEST(Memory, StreamOrderedMemoryIsSetAndCopied) {
  std::array<int, 3> result{};
  EXPECT_TRUE(has_no_findings(Harness().observe([&] {
    cudaStream_t stream = nullptr;
    int* first = nullptr;
    int* second = nullptr;
    EXPECT_CUDA(cudaStreamCreate(&stream));
    EXPECT_CUDA(cudaMallocAsync(&first, sizeof result, stream));
    EXPECT_CUDA(cudaMalloc(reinterpret_cast<void**>(&second), sizeof result));
    EXPECT_CUDA(cudaMemsetAsync(first, 1, sizeof result, stream));
    EXPECT_CUDA(cudaMemcpyAsync(second, first, sizeof result, cudaMemcpyDeviceToDevice, stream));
    add_index<<<1, 3, 0, stream>>>(second);
    EXPECT_CUDA(cudaMemcpy(result.data(), second, sizeof result, cudaMemcpyDefault));
    EXPECT_CUDA(cudaFreeAsync(first, stream));
    EXPECT_CUDA(cudaFree(second));
    EXPECT_CUDA(cudaStreamDestroy(stream));
  })));
  EXPECT_THAT(result, ElementsAre(0x01010101, 0x01010102, 0x01010103));
}

TEST(Memory, ABufferAndTheRuntimesMemoryMixOutsideAnObservation) {
  Harness h;
  auto buffer = h.buffer("buffer", std::vector<int>{5, 5});
  int* device = nullptr;
  EXPECT_CUDA(cudaMalloc(&device, 2 * sizeof(int)));
  EXPECT_CUDA(cudaMemcpy(device, buffer.data(), 2 * sizeof(int), cudaMemcpyDeviceToDevice));
  EXPECT_TRUE(has_no_findings(h.run({1, 2}, add_index, device)));
  EXPECT_CUDA(cudaMemcpy(buffer.data(), device, 2 * sizeof(int), cudaMemcpyDeviceToDevice));
  EXPECT_CUDA(cudaFree(device));
  EXPECT_THAT(buffer.to_vector(), ElementsAre(5, 6));
}

TEST(Memory, PitchedRowsAreCopiedWithoutTheirPadding) {
  int rows[2][3] = {{1, 2, 3}, {4, 5, 6}};
  EXPECT_TRUE(has_no_findings(Harness().observe([&] {
    int* grid = nullptr;
    std::size_t pitch = 0;
    constexpr std::size_t width = sizeof rows[0];
    EXPECT_CUDA(cudaMallocPitch(&grid, &pitch, width, 2));
    EXPECT_EQ(pitch, 512U);
    EXPECT_CUDA(cudaMemcpy2D(grid, pitch, rows, width, width, 2, cudaMemcpyHostToDevice));
    EXPECT_CUDA(cudaMemset2D(grid + 2, pitch, 0, sizeof(int), 2));
    number_rows<<<1, dim3(3, 2)>>>(grid, pitch);
    EXPECT_CUDA(cudaMemcpy2D(rows, width, grid, pitch, width, 2, cudaMemcpyDeviceToHost));
    EXPECT_CUDA(cudaFree(grid));
  })));
  EXPECT_THAT(rows[0], ElementsAre(1, 2, 0));
  EXPECT_THAT(rows[1], ElementsAre(14, 15, 10));
}

TEST(Memory, NarrowRowsAreWrittenAllThroughALargeAllocation) {
  constexpr std::size_t rows = 20'000;
  constexpr std::size_t pitch = 7;
  std::vector<char> source(rows * 3);
  std::iota(source.begin(), source.end(), 0);
  char* grid = nullptr;
  EXPECT_CUDA(cudaMalloc(&grid, rows * pitch));
  EXPECT_CUDA(cudaMemset(grid, 1, rows * pitch));
  EXPECT_CUDA(cudaMemcpy2D(grid, pitch, source.data(), 3, 3, rows, cudaMemcpyHostToDevice));
  EXPECT_CUDA(cudaMemset2D(grid + 3, pitch, 2, 3, rows));
  std::vector<char> expected;
  for (std::size_t at = 0; at < source.size(); at += 3) {
    expected.insert(expected.end(), {source[at], source[at + 1], source[at + 2], 2, 2, 2, 1});
  }
  EXPECT_TRUE(fetch(grid, rows * pitch) == expected);
  EXPECT_CUDA(cudaFree(grid));
}

TEST(Memory, ABoxIsCopiedOutOfAVolume) {
  std::array<char, 27> cube{};
  std::iota(cube.begin(), cube.end(), 0);
  std::array<char, 4> corner{};
  cudaMemcpy3DParms copy{};
  EXPECT_CUDA(cudaMalloc3D(&copy.dstPtr, {3, 3, 3}));
  copy.srcPtr = {cube.data(), 3, 3, 3};
  copy.extent = {3, 3, 3};
  copy.kind = cudaMemcpyDefault;
  EXPECT_CUDA(cudaMemcpy3D(&copy));
  copy.srcPtr = std::exchange(copy.dstPtr, {corner.data(), 1, 1, 2});
  copy.srcPos = {2, 1, 1};
  copy.extent = {1, 2, 2};
  EXPECT_CUDA(cudaMemcpy3D(&copy));
  EXPECT_CUDA(cudaFree(copy.srcPtr.ptr));
  EXPECT_THAT(corner, ElementsAre(14, 17, 23, 26));
}

TEST(Memory, HostAndKernelsShareManagedPinnedAndRegisteredMemory) {
  EXPECT_TRUE(has_no_findings(Harness().observe([] {
    std::array<int, 2> own{};
    int* managed = nullptr;
    int* pinned = nullptr;
    int* mapped = nullptr;
    EXPECT_CUDA(cudaMallocManaged(&managed, sizeof own));
    EXPECT_CUDA(cudaHostAlloc(&pinned, sizeof own, cudaHostAllocMapped));
    EXPECT_CUDA(cudaHostRegister(own.data(), sizeof own, cudaHostRegisterMapped));
    EXPECT_CUDA(cudaHostGetDevicePointer(&mapped, own.data(), 0));
    for (int* memory : {managed, pinned, own.data()}) {
      memory[0] = 7;
      memory[1] = 7;
      add_index<<<1, 2>>>(memory);
      EXPECT_CUDA(cudaDeviceSynchronize());
      EXPECT_EQ(memory[1], 8);
    }
    add_index<<<1, 2>>>(mapped);
    EXPECT_CUDA(cudaMemcpy(pinned, mapped, sizeof own, cudaMemcpyDeviceToHost));
    EXPECT_EQ(pinned[1], 9);
    EXPECT_CUDA(cudaHostUnregister(own.data()));
    EXPECT_CUDA(cudaFreeHost(pinned));
    EXPECT_CUDA(cudaFree(managed));
  })));
}

TEST(Memory, AKernelFollowsPointersFromBufferToBuffer) {
  int sum = 0;
  EXPECT_TRUE(has_no_findings(Harness().observe([&] {
    Node* head = nullptr;
    for (const int value : {1, 20, 300}) {
      head = upload(Node{head, reinterpret_cast<std::uintptr_t>(upload(value))});
    }
    int* result = upload(0);
    sum_list<<<1, 1>>>(head, result);
    sum = fetch(result, 1)[0];
    EXPECT_CUDA(cudaDeviceReset());
  })));
  EXPECT_EQ(sum, 321);
}

TEST(Memory, WhatAKernelCannotReachIsLeftOutOfItsLaunch) {
  EXPECT_TRUE(has_no_findings(Harness().observe([] {
    // The real GPU could not hold an allocation this large, so the launch must leave it out.
    std::size_t free = 0;
    std::size_t all = 0;
    void* rest = nullptr;
    int* value = upload(1);
    EXPECT_CUDA(cudaMemGetInfo(&free, &all));
    EXPECT_EQ(all - free, sizeof(int));
    EXPECT_EQ(cudaMalloc(&rest, free + 1), cudaErrorMemoryAllocation);
    EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
    EXPECT_CUDA(cudaMalloc(&rest, free));
    add_index<<<1, 1>>>(value);
    EXPECT_CUDA(cudaDeviceReset());
  })));
}

TEST(Memory, AHugeAllocationIsSetWithoutTheHostMemoryForIt) {
  constexpr std::size_t size = std::size_t{20} << 30;
  char* huge = nullptr;
  EXPECT_CUDA(cudaMalloc(&huge, size));
  EXPECT_CUDA(cudaMemset(huge, 1, size));
  EXPECT_CUDA(cudaMemset(huge + 1, 2, size - 2));
  EXPECT_THAT(fetch(huge, 2), ElementsAre(1, 2));
  EXPECT_THAT(fetch(huge + size / 2, 2), ElementsAre(2, 2));
  EXPECT_THAT(fetch(huge + size - 2, 2), ElementsAre(2, 1));
  EXPECT_CUDA(cudaFree(huge));
}

TEST(Memory, FloatsInUntypedMemoryAreComparedAsFloats) {
  const warpdiff::Report report = Harness().observe([] {
    void* memory = nullptr;
    EXPECT_CUDA(cudaMalloc(&memory, 64 * sizeof(float)));
    polynomial<<<1, 64>>>(static_cast<float*>(memory));
    EXPECT_CUDA(cudaFree(memory));
  });
  EXPECT_TRUE(warpdiff::is_clean(report));
}

TEST(Memory, APointerTellsWhereItLeads) {
  const auto type_of = [](const void* pointer) {
    cudaPointerAttributes attributes{};
    EXPECT_CUDA(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
  };
  int own = 0;
  int* managed = nullptr;
  int* pinned = nullptr;
  EXPECT_CUDA(cudaMallocManaged(&managed, 8));
  EXPECT_CUDA(cudaMallocHost(&pinned, 8));
  EXPECT_EQ(type_of(upload(0)), cudaMemoryTypeDevice);
  EXPECT_EQ(type_of(managed + 1), cudaMemoryTypeManaged);
  EXPECT_EQ(type_of(pinned), cudaMemoryTypeHost);
  EXPECT_EQ(type_of(&own), cudaMemoryTypeUnregistered);
  EXPECT_CUDA(cudaDeviceReset());
  EXPECT_EQ(type_of(managed), cudaMemoryTypeUnregistered);
}

TEST(Symbols, WritesInAnObservationAreItsHarnesssOwnAndOthersAreEveryones) {
  const auto weighed = [](Harness h, const std::vector<int>& written) {
    auto out = h.buffer<int>("out", 2);
    EXPECT_TRUE(has_no_findings(h.observe([&] {
      EXPECT_CUDA(cudaMemcpyToSymbol(weights, written.data(), written.size() * sizeof(int)));
      weigh<<<1, 2>>>(out.data());
    })));
    int count = 0;
    EXPECT_CUDA(cudaMemcpyFromSymbol(&count, visits, sizeof count));
    EXPECT_EQ(count, 2);
    return out.to_vector();
  };
  EXPECT_THAT(weighed(Harness(), {3, 4}), ElementsAre(3, 4));
  EXPECT_THAT(weighed(Harness(), {5}), ElementsAre(5, 1));
  const int second = 9;
  EXPECT_CUDA(cudaMemcpyToSymbol(weights, &second, sizeof second, sizeof(int)));
  EXPECT_THAT(weighed(Harness(), {6}), ElementsAre(6, 9));
  EXPECT_THAT(weighed(Harness(), {7}), ElementsAre(7, 9));
  EXPECT_CUDA(cudaDeviceReset());
  EXPECT_THAT(weighed(Harness(), {8}), ElementsAre(8, 1));
}

TEST(Symbols, AVariableMayHoldThePointerToAnAllocation) {
  EXPECT_TRUE(has_no_findings(Harness().observe([] {
    int* value = upload(21);
    EXPECT_CUDA(cudaMemcpyToSymbol(stashed, &value, sizeof value));
    double_stashed<<<1, 1>>>();
    EXPECT_THAT(fetch(value, 1), ElementsAre(42));
    EXPECT_CUDA(cudaFree(value));
  })));
}

TEST(Symbols, AVariablesAddressServesUnlessTheKernelNamesItToo) {
  int* address = nullptr;
  std::size_t size = 0;
  EXPECT_CUDA(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), table));
  EXPECT_CUDA(cudaGetSymbolSize(&size, table));
  EXPECT_CUDA(cudaMemset(address, 0, size));
  EXPECT_TRUE(has_no_findings(Harness().run({1, 4}, add_index, address)));
  std::array<int, 4> values{};
  EXPECT_CUDA(cudaMemcpyFromSymbol(values.data(), table, size));
  EXPECT_THAT(values, ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(Harness().run({1, 1}, copy_table, address).has(Kind::unsupported));
}

TEST(Symbols, HostAndKernelsShareAManagedVariable) {
  EXPECT_TRUE(has_no_findings(Harness().observe([] {
    total += 5;
    add_to_total<<<1, 3>>>();
    add_index<<<1, 1>>>(&total);
    EXPECT_CUDA(cudaDeviceSynchronize());
    EXPECT_EQ(total, 18);
  })));
}

}  // namespace
