#pragma once

// The PTX instructions that the three kernels use, one function each.

#include <cuda.h>
#include <cuda_fp16.h>

#include <cstdint>

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

// Ampere: copies of 16 bytes in groups, and products of one warp.

__device__ inline void start_copy(half* to, const half* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

__device__ inline void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all but the latest `Pending` groups.
template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Loads a tile of 16 by 16 as four matrices: the left two, top first, and then the right two.
template <bool Transposes = false>
__device__ void load_tile(std::uint32_t (&to)[4], const half* corner, int pitch) {
  const unsigned lane = threadIdx.x % 32;
  const std::uint32_t row = shared_address(corner + lane % 16 * pitch + lane / 16 * 8);
  if constexpr (Transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  }
}

/// sums += a * b, for 16 by 16 times 16 by 8. A lane has two columns in each of two rows of the
/// sums.
__device__ inline void multiply(float (&sums)[4], const std::uint32_t (&a)[4], std::uint32_t b0,
                                std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, "
      "%9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Hopper: mbarriers, tensor copies, and products of four warps.

__device__ inline void initialise(std::uint64_t& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(arrivals)
               : "memory");
}

__device__ inline void arrive(std::uint64_t& barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

__device__ inline void arrive_and_expect(std::uint64_t& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
               "r"(bytes)
               : "memory");
}

__device__ inline bool has_completed(std::uint64_t& barrier, int phase) {
  int answer = 0;
  asm volatile(
      "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
      : "=r"(answer)
      : "r"(shared_address(&barrier)), "r"(phase & 1)
      : "memory");
  return answer != 0;
}

/// Phase -1 counts as complete from the start.
__device__ inline void wait_for_phase(std::uint64_t& barrier, int phase) {
  while (!has_completed(barrier, phase)) {
  }
}

__device__ inline void start_load(void* to, const CUtensorMap& map, int column, int row,
                                  std::uint64_t& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, "
      "%3}], [%4];" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&barrier))
      : "memory");
}

__device__ inline void start_store(const CUtensorMap& map, int column, int row, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&map),
      "r"(column), "r"(row), "r"(shared_address(from))
      : "memory");
}

__device__ inline void commit_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Waits until all but the latest `Pending` groups have read their shared memory.
template <int Pending>
__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

__device__ inline void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void sync_warp_group() {
  asm volatile("bar.sync 1, 128;" ::: "memory");
}

__device__ inline void fence_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Describes rows of 128 bytes, in a swizzle of that width.
__device__ inline std::uint64_t describe(const half* corner) {
  return (shared_address(corner) & 0x3ffff) >> 4 | std::uint64_t{1024 >> 4} << 32 |
         std::uint64_t{1} << 62;
}

/// sums += a * b, for 64 by 16 times 16 by 32. Each warp has 16 rows, laid out as multiply() has
/// them.
__device__ inline void start_product(float (&sums)[4][4], const half* a, const half* b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, "
      "0, 0;"
      : "+f"(sums[0][0]), "+f"(sums[0][1]), "+f"(sums[0][2]), "+f"(sums[0][3]), "+f"(sums[1][0]),
        "+f"(sums[1][1]), "+f"(sums[1][2]), "+f"(sums[1][3]), "+f"(sums[2][0]), "+f"(sums[2][1]),
        "+f"(sums[2][2]), "+f"(sums[2][3]), "+f"(sums[3][0]), "+f"(sums[3][1]), "+f"(sums[3][2]),
        "+f"(sums[3][3])
      : "l"(describe(a)), "l"(describe(b))
      : "memory");
}

__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Stores a warp's 16 rows of sums. `corner` is the first element of those rows.
template <int Tiles>
__device__ void store_rows(float* corner, int pitch, const float (&sums)[Tiles][4]) {
  const unsigned lane = threadIdx.x % 32;
  for (int tile = 0; tile < Tiles; ++tile) {
    float* const own = corner + lane / 4 * pitch + tile * 8 + lane % 4 * 2;
    *reinterpret_cast<float2*>(own) = {sums[tile][0], sums[tile][1]};
    *reinterpret_cast<float2*>(own + 8 * pitch) = {sums[tile][2], sums[tile][3]};
  }
}
