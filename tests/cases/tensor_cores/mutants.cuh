#pragma once

// The kernels of examples/tensor_cores, with each wait, fence, commit and barrier made into a site
// that can be removed or weakened. The includer defines the two functions declared below.

#include "examples/tensor_cores/instructions.cuh"

enum class Change { none, removed, weakened };

struct Mutation {
  int site;
  Change change;
};

__device__ Mutation mutation();
/// How often a wait tries, so that a mutant cannot hang a GPU. 0 is no limit.
__device__ int most_tries();

/// A weakened wait leaves one more group pending, or waits for the phase before. A weakened barrier
/// is a warp's, a weakened proxy fence is for global memory, and a weakened expectation halves its
/// bytes.
struct Site {
  [[nodiscard]] __device__ Change change() const {
    return mutation().site == number ? mutation().change : Change::none;
  }

  template <class Right, class Weak>
  __device__ void run(Right right, Weak weak) const {
    if (change() == Change::none) {
      right();
    } else if (change() == Change::weakened) {
      weak();
    }
  }

  __device__ void unless_changed(void (*right)()) const {
    run(right, [] {});
  }
  __device__ void sync_block() const {
    run([] { __syncthreads(); }, [] { __syncwarp(); });
  }
  __device__ void sync_group() const {
    run(sync_warp_group, [] { __syncwarp(); });
  }
  __device__ void fence_proxy() const {
    run(fence_async_proxy, [] { asm volatile("fence.proxy.async.global;" ::: "memory"); });
  }
  template <int Pending>
  __device__ void await_copies() const {
    run(wait_for_copies<Pending>, wait_for_copies<Pending + 1>);
  }
  template <int Pending>
  __device__ void await_stores() const {
    run(wait_for_stores<Pending>, wait_for_stores<Pending + 1>);
  }
  template <int Pending>
  __device__ void await_products() const {
    run(wait_for_products<Pending>, wait_for_products<Pending + 1>);
  }
  __device__ void signal(std::uint64_t& barrier) const {
    run([&] { arrive(barrier); }, [] {});
  }
  __device__ void expect(std::uint64_t& barrier, int bytes) const {
    run([&] { arrive_and_expect(barrier, bytes); }, [&] { arrive_and_expect(barrier, bytes / 2); });
  }
  __device__ void await_phase(std::uint64_t& barrier, int phase) const {
    const auto await = [&](int wanted) {
      for (int left = most_tries(); !has_completed(barrier, wanted) && left != 1;
           left -= min(left, 1)) {
      }
    };
    run([&] { await(phase); }, [&] { await(phase - 1); });
  }

  int number;
};

constexpr int first_site = __COUNTER__ + 1;
#define SITE                 \
  Site {                     \
    __COUNTER__ - first_site \
  }
#define __syncthreads SITE.sync_block
#define sync_warp_group SITE.sync_group
#define fence_async_proxy SITE.fence_proxy
#define wait_for_copies SITE.await_copies
#define wait_for_stores SITE.await_stores
#define wait_for_products SITE.await_products
#define wait_for_phase SITE.await_phase
#define arrive SITE.signal
#define arrive_and_expect SITE.expect
#define commit_copies() SITE.unless_changed(commit_copies)
#define commit_stores() SITE.unless_changed(commit_stores)
#define commit_products() SITE.unless_changed(commit_products)
#define fence_products() SITE.unless_changed(fence_products)

#include "examples/tensor_cores/launches.cuh"

struct SiteName {
  float (*run)();
  const char* name;
  bool can_be_weakened;
};

/// In the order of the sites' numbers.
constexpr SiteName sites[] = {
    {run_attention, "attention: first commit", false},
    {run_attention, "attention: commit", false},
    {run_attention, "attention: wait for copies", true},
    {run_attention, "attention: barrier before the products", true},
    {run_attention, "attention: barrier after the products", true},
    {run_pipelined_gemm, "pipelined: first commits", false},
    {run_pipelined_gemm, "pipelined: wait for copies", true},
    {run_pipelined_gemm, "pipelined: barrier", true},
    {run_pipelined_gemm, "pipelined: commit", false},
    {run_specialised_gemm, "specialised: barrier after init", true},
    {run_specialised_gemm, "specialised: wait for an empty stage", true},
    {run_specialised_gemm, "specialised: expect bytes", true},
    {run_specialised_gemm, "specialised: wait for a full stage", true},
    {run_specialised_gemm, "specialised: wgmma fence", false},
    {run_specialised_gemm, "specialised: wgmma commit", false},
    {run_specialised_gemm, "specialised: wgmma wait in the loop", true},
    {run_specialised_gemm, "specialised: release of a stage", false},
    {run_specialised_gemm, "specialised: last wgmma wait", true},
    {run_specialised_gemm, "specialised: proxy fence", true},
    {run_specialised_gemm, "specialised: barrier before the store", true},
    {run_specialised_gemm, "specialised: store commit", false},
    {run_specialised_gemm, "specialised: store wait", true},
};
static_assert(sizeof sites / sizeof *sites == __COUNTER__ - first_site, "every site needs a name");
