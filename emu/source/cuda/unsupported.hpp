#pragma once
#pragma GCC system_header

// Features that the emulator cannot run. They compile, and reaching one stops the emulation.

#include <surface_types.h>
#include <texture_types.h>
#include <vector_types.h>

#include "runtime_calls.hpp"
#include "support.hpp"

#define WARPDIFF_DETAIL_UNSUPPORTED(what, Result, name, ...)  \
  WARPDIFF_DETAIL_INLINE Result name(__VA_ARGS__) {           \
    warpdiff::detail::reach_unsupported(what " (" #name ")"); \
  }

#define WARPDIFF_DETAIL_FETCH(what, name)                                  \
  template <class T, class... Rest>                                        \
  WARPDIFF_DETAIL_UNSUPPORTED(what, T, name, cudaTextureObject_t, Rest...) \
  template <class T, class... Rest>                                        \
  WARPDIFF_DETAIL_UNSUPPORTED(what, void, name, T*, cudaTextureObject_t, Rest...)

#define WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(shape)                                        \
  WARPDIFF_DETAIL_FETCH("textures", tex##shape)                                             \
  WARPDIFF_DETAIL_FETCH("textures", tex##shape##Lod)                                        \
  WARPDIFF_DETAIL_FETCH("textures", tex##shape##Grad)                                       \
  WARPDIFF_DETAIL_FETCH("surfaces", surf##shape##read)                                      \
  template <class T, class... Rest>                                                         \
  WARPDIFF_DETAIL_UNSUPPORTED("surfaces", void, surf##shape##write, T, cudaSurfaceObject_t, \
                              Rest...)

WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(1D)
WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(2D)
WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(3D)
WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(1DLayered)
WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(2DLayered)
WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(Cubemap)
WARPDIFF_DETAIL_TEXTURES_AND_SURFACES(CubemapLayered)
WARPDIFF_DETAIL_FETCH("textures", tex1Dfetch)
WARPDIFF_DETAIL_FETCH("textures", tex2Dgather)

#define WARPDIFF_DETAIL_WINDOW(...) WARPDIFF_DETAIL_UNSUPPORTED("address windows", __VA_ARGS__)

WARPDIFF_DETAIL_WINDOW(unsigned, __isConstant, const void*)
WARPDIFF_DETAIL_WINDOW(unsigned, __isGridConstant, const void*)
WARPDIFF_DETAIL_WINDOW(std::size_t, __cvta_generic_to_constant, const void*)
WARPDIFF_DETAIL_WINDOW(std::size_t, __cvta_generic_to_grid_constant, const void*)
WARPDIFF_DETAIL_WINDOW(std::size_t, __cvta_generic_to_local, const void*)
WARPDIFF_DETAIL_WINDOW(void*, __cvta_constant_to_generic, std::size_t)
WARPDIFF_DETAIL_WINDOW(void*, __cvta_grid_constant_to_generic, std::size_t)
WARPDIFF_DETAIL_WINDOW(void*, __cvta_local_to_generic, std::size_t)

WARPDIFF_DETAIL_UNSUPPORTED("named barriers", void, __barrier_sync_count, unsigned, unsigned)

#if CUDART_VERSION < 13000
#define WARPDIFF_DETAIL_MULTI_GRID(...) \
  WARPDIFF_DETAIL_UNSUPPORTED("multi-grid groups", __VA_ARGS__)

WARPDIFF_DETAIL_MULTI_GRID(unsigned long long, cudaCGGetIntrinsicHandle, cudaCGScope)
WARPDIFF_DETAIL_MULTI_GRID(cudaError_t, cudaCGSynchronize, unsigned long long, unsigned)
WARPDIFF_DETAIL_MULTI_GRID(cudaError_t, cudaCGGetSize, unsigned*, unsigned*, unsigned long long)
WARPDIFF_DETAIL_MULTI_GRID(cudaError_t, cudaCGGetRank, unsigned*, unsigned*, unsigned long long)
#endif

// The special streams of dynamic parallelism, which the toolkit defines only for nvcc.
#define cudaStreamTailLaunch (reinterpret_cast<cudaStream_t>(0x3))
#define cudaStreamFireAndForget (reinterpret_cast<cudaStream_t>(0x4))

#if WARPDIFF_DETAIL_OFFERED_FROM(900)

#define WARPDIFF_DETAIL_CLUSTER(...) WARPDIFF_DETAIL_UNSUPPORTED("clusters", __VA_ARGS__)

WARPDIFF_DETAIL_CLUSTER(unsigned, __clusterDimIsSpecified, void)
WARPDIFF_DETAIL_CLUSTER(dim3, __clusterDim, void)
WARPDIFF_DETAIL_CLUSTER(dim3, __clusterIdx, void)
WARPDIFF_DETAIL_CLUSTER(dim3, __clusterGridDimInClusters, void)
WARPDIFF_DETAIL_CLUSTER(dim3, __clusterRelativeBlockIdx, void)
WARPDIFF_DETAIL_CLUSTER(unsigned, __clusterRelativeBlockRank, void)
WARPDIFF_DETAIL_CLUSTER(unsigned, __clusterSizeInBlocks, void)
WARPDIFF_DETAIL_CLUSTER(void, __cluster_barrier_arrive, void)
WARPDIFF_DETAIL_CLUSTER(void, __cluster_barrier_arrive_relaxed, void)
WARPDIFF_DETAIL_CLUSTER(void, __cluster_barrier_wait, void)
WARPDIFF_DETAIL_CLUSTER(void*, __cluster_map_shared_rank, const void*, unsigned)
WARPDIFF_DETAIL_CLUSTER(uint2, __cluster_map_shared_multicast, const void*, unsigned)
WARPDIFF_DETAIL_CLUSTER(unsigned, __cluster_query_shared_rank, const void*)
WARPDIFF_DETAIL_CLUSTER(void, __threadfence_cluster, void)

#define WARPDIFF_DETAIL_WIDE_ATOMIC(name, ...)                   \
  template <class T, std::enable_if_t<sizeof(T) == 16, int> = 0> \
  WARPDIFF_DETAIL_UNSUPPORTED("128-bit atomics", T, name, T*, __VA_ARGS__)

WARPDIFF_DETAIL_WIDE_ATOMIC(atomicCAS, T, T)
WARPDIFF_DETAIL_WIDE_ATOMIC(atomicCAS_block, T, T)
WARPDIFF_DETAIL_WIDE_ATOMIC(atomicCAS_system, T, T)
WARPDIFF_DETAIL_WIDE_ATOMIC(atomicExch, T)
WARPDIFF_DETAIL_WIDE_ATOMIC(atomicExch_block, T)
WARPDIFF_DETAIL_WIDE_ATOMIC(atomicExch_system, T)

#endif
