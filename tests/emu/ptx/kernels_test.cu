// What only the PTX executor does: the device heap, and unset values in registers. The lambda in
// this file makes nvcc build it alone. All of it works with no GPU.
// Not for clang-tidy: it has an extended lambda.

#include <cstdio>

#include "../../cases/accesses.hpp"
#include "include/cub/careless.cuh"

namespace {

using namespace cases;
using testing::ElementsAre;
using testing::HasSubstr;
using warpdiff::Harness;
using warpdiff::Kind;
using warpdiff::Report;

Harness no_gpu() {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  return Harness(options);
}

TEST(PtxKernel, PrintsAndRecurses) {
  struct Sum {
    __noinline__ __device__ static int up_to(int last) {
      return last < 2 ? last : up_to(last - 1) + up_to(last - 2);
    }
  };
  Harness h = no_gpu();
  const auto print = [] __device__() {
    printf("%s %d %.1f\n", "sum", Sum::up_to(static_cast<int>(threadIdx.x) + 6), 0.5);
  };
  testing::internal::CaptureStdout();
  const Report report = h.run({1, 2}, print);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "sum 8 0.5\nsum 13 0.5\n");
  EXPECT_TRUE(has_no_findings(report));
}

__global__ void use_rare_instruction(int* out, bool is_reached) {
  if (is_reached) {
    asm volatile("vmad.u32.u32.u32 %0, %1, %1, %1;" : "=r"(*out) : "r"(threadIdx.x));
  }
}

TEST(PtxKernel, AnUnknownInstructionMattersOnlyIfItIsReached) {
  Harness h = no_gpu();
  auto out = h.buffer("out", std::vector<int>(1));
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, use_rare_instruction, out.data(), false)));
  const warpdiff::Finding finding =
      only_warning(h.run({1, 1}, use_rare_instruction, out.data(), true), Kind::unsupported);
  EXPECT_THAT(finding.message, HasSubstr("vmad.u32.u32.u32"));
  EXPECT_THAT(finding.accesses, ElementsAre(at_line_with("asm volatile")));
}

enum class Use { dropped, masked_off, decides_branch, added };

__global__ void shuffle_unset_value(int* out, Use use) {
  __shared__ int tile[32];
  if (threadIdx.x != 5) {
    tile[threadIdx.x] = 1;
  }
  __syncthreads();
  const int loaded = *static_cast<volatile int*>(&tile[threadIdx.x]);
  const int value = __shfl_xor_sync(0xffffffff, loaded, 1);
  if (use == Use::added) {
    out[threadIdx.x] = value + 1;
  } else if (use == Use::masked_off) {
    out[threadIdx.x] = value & out[threadIdx.x];
  } else if (use == Use::decides_branch && value > 0) {
    atomicAdd(out, 1);
  }
}

TEST(UnsetValue, IsAnErrorOnlyOnceItIsUsedAndNamesItsLoad) {
  const auto run = [](Use use) {
    Harness h = no_gpu();
    auto out = h.buffer("out", std::vector<int>(32));
    return h.run({1, 32}, shuffle_unset_value, out.data(), use);
  };
  EXPECT_TRUE(has_no_findings(run(Use::dropped)));
  EXPECT_TRUE(has_no_findings(run(Use::masked_off)));
  for (const Use use : {Use::decides_branch, Use::added}) {
    EXPECT_THAT(only_error(run(use), Kind::uninitialized_read).accesses,
                ElementsAre(is_access("tile[5]", "const int loaded")));
  }
}

/// nvcc makes every thread load both cells, and selects the sum in thread 0.
__global__ void finish_in_first_thread(float* values, unsigned finishers) {
  __shared__ float cells[64];
  cells[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  float sum = 0;
  if (threadIdx.x < finishers) {
    sum = cells[0] + cells[32];
  }
  values[threadIdx.x] = sum;
  if (threadIdx.x == 0) {
    cells[0] = sum;
  }
  __syncthreads();
  values[threadIdx.x] += cells[0];
}

TEST(SpeculatedLoad, RacesOnlyInThreadsThatUseItsValue) {
  Harness h = no_gpu();
  auto values = h.buffer("values", counting_up<float>(64));
  EXPECT_TRUE(has_no_findings(h.run({1, 64}, finish_in_first_thread, values.data(), 1U)));
  const Report report = h.run({1, 64}, finish_in_first_thread, values.data(), 2U);
  EXPECT_THAT(only_error(report, Kind::data_race).accesses,
              ElementsAre(is_access("by (0,0,0) (0,0,0)", "cells[0] = sum"),
                          is_access("by (0,0,0) (1,0,0)", "")));
}

struct Counter {
  int value;

  __noinline__ __device__ bool is_below(int limit) { return ++value < limit; }
};

__global__ void try_for_a_while(const volatile int* flag, int* tries) {
  Counter counter{0};
  while (*flag == 0 && counter.is_below(5000)) {
  }
  *tries = counter.value;
}

TEST(PtxKernel, ALoopThatCountsInLocalMemoryIsNoDeadlock) {
  Harness h = no_gpu();
  auto cells = h.buffer("cells", std::vector<int>(2));
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, try_for_a_while, cells.data(), cells.data() + 1)));
  EXPECT_THAT(cells.to_vector(), ElementsAre(0, 5000));
}

__global__ void load_after_store(int* values, int* out, int shift) {
  values[threadIdx.x] = __ldg(&values[threadIdx.x]) + 1;
  __syncthreads();
  out[threadIdx.x] = __ldg(&values[threadIdx.x + shift]);
}

TEST(ReadOnlyCache, MustNotBeAskedForWhatTheLaunchWrote) {
  Harness h = no_gpu();
  auto values = h.buffer("values", counting_up(64));
  auto out = h.buffer<int>("out", 32);
  EXPECT_TRUE(has_no_findings(h.run({1, 32}, load_after_store, values.data(), out.data(), 32)));
  const Report report = h.run({1, 32}, load_after_store, values.data(), out.data(), 31);
  EXPECT_THAT(
      only_error(report, Kind::restrict_alias).accesses,
      ElementsAre(is_access("write values[31]", "+ 1"), is_access("read values[31]", "shift")));
}

struct Shape {
  __device__ virtual int area() const = 0;
  __device__ virtual ~Shape() {}
};

struct Rectangle final : Shape {
  __device__ Rectangle(int own_width, const int* own_height)
      : width(own_width), height(own_height) {}
  __device__ int area() const override { return width * *height; }

  int width;
  const int* height;
};

__global__ void make_shapes(Shape** shapes, const int* height) {
  shapes[threadIdx.x] = new Rectangle(static_cast<int>(threadIdx.x), height);
}

__global__ void measure_shapes(Shape* const* shapes, int* areas) {
  areas[threadIdx.x] = shapes[threadIdx.x]->area();
}

__global__ void delete_shapes(Shape* const* shapes) {
  delete shapes[threadIdx.x];
}

TEST(DeviceHeap, KeepsObjectsFromOneLaunchToTheNext) {
  Harness h = no_gpu();
  auto shapes = h.buffer<Shape*>("shapes", 4);
  auto areas = h.buffer<int>("areas", 4);
  int* height = nullptr;
  EXPECT_TRUE(has_no_findings(h.observe([&] {
    const int three = 3;
    cudaMalloc(&height, sizeof three);
    cudaMemcpy(height, &three, sizeof three, cudaMemcpyHostToDevice);
    make_shapes<<<1, 4>>>(shapes.data(), height);
    measure_shapes<<<1, 4>>>(shapes.data(), areas.data());
    delete_shapes<<<1, 4>>>(shapes.data());
    cudaFree(height);
  })));
  EXPECT_THAT(areas.to_vector(), ElementsAre(0, 3, 6, 9));

  const Report late = h.run({1, 4}, measure_shapes, shapes.data(), areas.data());
  EXPECT_THAT(only_error(late, Kind::invalid_pointer).message, HasSubstr("an earlier launch"));
}

__global__ void allocate(int** place, std::size_t bytes) {
  *place = static_cast<int*>(malloc(bytes));
}

__global__ void copy_element(int* const* place, int index, int* out) {
  *out = (*place)[index] + 1;
}

__global__ void release(int* const* place, int offset) {
  free(*place + offset);
}

TEST(DeviceHeap, HasEveryCheck) {
  Harness h = no_gpu();
  auto place = h.buffer<int*>("place", 1);
  auto out = h.buffer("out", std::vector<int>(1));
  ASSERT_TRUE(has_no_findings(h.run({1, 1}, allocate, place.data(), std::size_t{16})));
  only_error(h.run({1, 1}, copy_element, place.data(), 3, out.data()), Kind::uninitialized_read);
  only_error(h.run({1, 1}, copy_element, place.data(), 4, out.data()), Kind::out_of_bounds);
  only_error(h.run({1, 1}, release, place.data(), 1), Kind::invalid_free);
  EXPECT_TRUE(has_no_findings(h.run({1, 1}, release, place.data(), 0)));
  only_error(h.run({1, 1}, release, place.data(), 0), Kind::invalid_free);
}

TEST(DeviceHeap, IsAsLargeAsTheProgramSets) {
  Harness h = no_gpu();
  auto place = h.buffer<int*>("place", 1);
  const auto allocates = [&](std::size_t limit) {
    EXPECT_TRUE(has_no_findings(h.observe([&] {
      cudaDeviceSetLimit(cudaLimitMallocHeapSize, limit);
      allocate<<<1, 1>>>(place.data(), std::size_t{9} << 20);
      release<<<1, 1>>>(place.data(), 0);
      cudaDeviceSynchronize();
    })));
    return place.to_vector().front() != nullptr;
  };
  EXPECT_TRUE(allocates(std::size_t{16} << 20));
  EXPECT_FALSE(allocates(std::size_t{8} << 20));
}

__global__ void use_careless_library(int* values) {
  values[threadIdx.x] = library::from_neighbour(values[threadIdx.x]);
}

TEST(LibraryRace, IsAWarningOnlyIfTheUserHasNoPartInIt) {
  Harness h = no_gpu();
  auto values = h.buffer("values", counting_up(32));
  const auto places = h.buffer("places", std::vector<int>(32));
  const Report own = h.run({1, 32}, library::swap_neighbours, values.data());
  EXPECT_THAT(only_warning(own, Kind::data_race).help, HasSubstr("only the library can cure it"));
  only_error(h.run({1, 32}, use_careless_library, values.data()), Kind::data_race);
  only_error(h.run({1, 32}, library::scatter, values.data(), places.data()), Kind::data_race);
}

struct Padded {
  bool is_valid;
  double value;
};

__global__ void fill_padded(void* out) {
  static_cast<Padded*>(out)->is_valid = true;
  static_cast<Padded*>(out)->value = 2;
}

TEST(UntypedMemory, PaddingIsNoUnwrittenOutput) {
  const auto fetch = [](std::size_t bytes) {
    return no_gpu().observe([&] {
      void* scratch = nullptr;
      Padded fetched[2];
      cudaMalloc(&scratch, 255);
      fill_padded<<<1, 1>>>(scratch);
      cudaMemcpy(fetched, scratch, bytes, cudaMemcpyDeviceToHost);
      cudaFree(scratch);
    });
  };
  EXPECT_TRUE(has_no_findings(fetch(sizeof(Padded))));
  EXPECT_EQ(only_warning(fetch(2 * sizeof(Padded)), Kind::unwritten_output).count, sizeof(Padded));
}

}  // namespace
