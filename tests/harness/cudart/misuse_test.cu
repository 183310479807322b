// What host code does wrong with memory.
// Not for clang-tidy: it launches kernels.

#include <algorithm>
#include <array>

#include "support.hpp"

namespace {

using cases::only_error;
using runtime::all_of;
using testing::HasSubstr;
using warpdiff::Finding;
using warpdiff::Kind;
using warpdiff::Report;
using warpdiff::Severity;

__constant__ int limits[2];

__global__ void double_each(int* values) {
  values[threadIdx.x] *= 2;
}

__global__ void number_each(int* values) {
  values[threadIdx.x] = static_cast<int>(threadIdx.x);
}

class Misuse : public testing::Test {
 protected:
  void SetUp() override { EXPECT_CUDA(cudaMalloc((void**)&device, sizeof host)); }

  void TearDown() override { EXPECT_CUDA(cudaDeviceReset()); }

  /// Checks that a call fails with `code`, and returns the single error that it reports.
  template <class Call>
  Finding refusal(Kind kind, Call call, cudaError_t code = cudaErrorInvalidValue) {
    return only_error(h.observe([&] { EXPECT_EQ(call(), code); }), kind);
  }

  warpdiff::Harness h;
  std::array<int, 8> host{};
  int* device = nullptr;
  const std::string name = "device";
};

TEST_F(Misuse, ACopyPastTheEndNamesItsLineAndTheAllocations) {
  const int line = __LINE__ + 2;
  const Finding finding = refusal(Kind::out_of_bounds, [&] {
    return cudaMemcpy(device + 1, host.data(), sizeof host, cudaMemcpyHostToDevice);
  });
  EXPECT_EQ(finding.accesses.at(0).place.line, line);
  EXPECT_EQ(finding.accesses.at(0).memory, name);
  EXPECT_EQ(finding.accesses.at(0).element, 8);
}

TEST_F(Misuse, SetsRowsAndSymbolsHaveBoundsToo) {
  refusal(Kind::out_of_bounds, [&] { return cudaMemset(device - 1, 0, 4); });
  refusal(Kind::out_of_bounds, [&] { return cudaMemset2D(device, 16, 0, 4, 3); });
  refusal(Kind::out_of_bounds, [&] { return cudaMemset2D(device, SIZE_MAX / 2 + 1, 0, 4, 3); });
  const Finding finding =
      refusal(Kind::out_of_bounds, [&] { return cudaMemcpyToSymbol(limits, host.data(), 12); });
  EXPECT_EQ(finding.accesses.at(0).memory, "limits");
}

TEST_F(Misuse, ACopyInTheWrongDirectionIsAnErrorEvenWhereCudaMakesIt) {
  const Finding finding = refusal(Kind::invalid_copy, [&] {
    return cudaMemcpy(host.data(), device, sizeof host, cudaMemcpyHostToDevice);
  });
  EXPECT_EQ(finding.cause, "wrong_direction");
  refusal(
      Kind::invalid_copy, [&] { return cudaMemcpy(device, device + 1, 4, cudaMemcpyDeviceToHost); },
      cudaSuccess);
  refusal(Kind::invalid_copy, [&] { return cudaMemset(host.data(), 0, 4); });
  refusal(
      Kind::invalid_copy, [&] { return cudaMemcpyToSymbol("limits", host.data(), 4); },
      cudaErrorInvalidSymbol);
  refusal(
      Kind::invalid_copy,
      [&] { return cudaMemcpy2D(device, 4, host.data(), 8, 8, 2, cudaMemcpyDefault); },
      cudaErrorInvalidPitchValue);
}

TEST_F(Misuse, ACopyNeedsLiveMemory) {
  refusal(Kind::invalid_pointer, [&] { return cudaMemcpy(nullptr, device, 4, cudaMemcpyDefault); });
  const std::string freed = "freed at misuse_test.cu:" + std::to_string(__LINE__ + 1);
  EXPECT_CUDA(cudaFree(device));
  EXPECT_THAT(refusal(Kind::invalid_pointer, [&] { return cudaMemset(device, 0, 4); }).message,
              HasSubstr(freed));
}

TEST_F(Misuse, EachBadFreeSaysWhatWasFreed) {
  const auto message = [&](auto call) { return refusal(Kind::invalid_free, call).message; };
  auto buffer = h.buffer<int>("buffer", 1);
  EXPECT_THAT(message([&] { return cudaFree(device + 2); }), HasSubstr("element 2 of `" + name));
  EXPECT_THAT(message([&] { return cudaFree(host.data()); }), HasSubstr("did not allocate"));
  EXPECT_THAT(message([&] { return cudaFree(buffer.data()); }), HasSubstr("is a Buffer"));
  EXPECT_THAT(message([&] { return cudaFreeHost(device); }), HasSubstr("another kind"));
  EXPECT_CUDA(cudaFree(nullptr));
  EXPECT_CUDA(cudaFree(device));
  EXPECT_THAT(message([&] { return cudaFree(device); }), HasSubstr("was freed at"));
}

TEST_F(Misuse, TheHostsFreeIsNotForDeviceMemory) {
  const Report report = h.observe([&] { std::free(device); });
  EXPECT_THAT(only_error(report, Kind::invalid_free).message, HasSubstr("CUDA allocated"));
}

TEST_F(Misuse, NorAreReallocAndAnAlignedDelete) {
  const Report grown = h.observe([&] { std::free(std::realloc(device, 8)); });
  EXPECT_THAT(only_error(grown, Kind::invalid_free).message, HasSubstr("CUDA allocated"));
  const Report deleted = h.observe([&] { ::operator delete (device, std::align_val_t{256}); });
  EXPECT_THAT(only_error(deleted, Kind::invalid_free).message, HasSubstr("CUDA allocated"));
}

TEST_F(Misuse, ACopyNeedsALiveStreamAndEndsThatAreApart) {
  const Report dead = h.observe([&] {
    cudaStream_t stream = nullptr;
    EXPECT_CUDA(cudaStreamCreate(&stream));
    EXPECT_CUDA(cudaStreamDestroy(stream));
    EXPECT_EQ(cudaMemsetAsync(device, 0, sizeof host, stream), cudaErrorInvalidResourceHandle);
  });
  EXPECT_THAT(only_error(dead, Kind::invalid_copy).message, HasSubstr("destroyed"));
  const auto overlaps = [&](int shift) {
    const auto copy = [&] {
      EXPECT_CUDA(cudaMemcpy(device, device + shift, 4 * sizeof(int), cudaMemcpyDeviceToDevice));
    };
    return h.observe(copy).has(Kind::invalid_copy);
  };
  EXPECT_TRUE(overlaps(3));
  EXPECT_FALSE(overlaps(4));
}

TEST_F(Misuse, ALeakIsANoteOfTheObservationThatAllocated) {
  const Report report = h.observe([&] {
    for (int* memory : {device, device}) {
      EXPECT_CUDA(cudaMalloc(&memory, sizeof host));
      number_each<<<1, 8>>>(memory);
    }
  });
  EXPECT_TRUE(warpdiff::is_clean(report));
  ASSERT_EQ(report.findings().size(), 1U) << report.text();
  EXPECT_EQ(report.findings()[0].kind, Kind::leak);
  EXPECT_THAT(report.findings()[0].message, HasSubstr("64 bytes in 2 allocations"));
  EXPECT_FALSE(h.observe([] {}).has(Kind::leak));
}

TEST_F(Misuse, HostCodeThatTouchesDeviceMemoryIsReportedAndGoesOn) {
  host[5] = 55;
  EXPECT_CUDA(cudaMemcpy(device, host.data(), sizeof host, cudaMemcpyHostToDevice));
  int seen = 0;
  const int line = __LINE__ + 1;
  const Finding read = only_error(h.observe([&] { seen = device[5]; }), Kind::invalid_pointer);
  EXPECT_EQ(seen, 55);
  EXPECT_EQ(read.cause, "host_dereference");
  EXPECT_EQ(read.accesses.at(0).place.line, line);
  EXPECT_EQ(read.accesses.at(0).memory, name);
  EXPECT_EQ(read.accesses.at(0).element, 5);
  EXPECT_THAT(only_error(h.observe([&] { device[1] = 1; }), Kind::invalid_pointer).message,
              HasSubstr("host code writes `" + name + "[1]`"));
}

TEST_F(Misuse, HostCodeThatUsesFreedManagedMemoryIsReported) {
  const Report report = h.observe([] {
    int* managed = nullptr;
    EXPECT_CUDA(cudaMallocManaged(&managed, 4));
    EXPECT_CUDA(cudaFree(managed));
    *managed = 1;
  });
  EXPECT_THAT(only_error(report, Kind::invalid_pointer).message, HasSubstr("was freed at"));
}

TEST_F(Misuse, AStoreByTheHostJustPastManagedOrPinnedMemoryIsReported) {
  const int line = __LINE__ + 6;
  const auto store = [](int count, bool is_pinned, bool is_freed) {
    return runtime::emulator_alone().observe([&] {
      int* memory = nullptr;
      EXPECT_CUDA(is_pinned ? cudaMallocHost(&memory, 32) : cudaMallocManaged(&memory, 32));
      for (int index = 0; index < count; ++index) {
        memory[index] = 0;
      }
      double_each<<<1, 8>>>(memory);
      if (is_freed) {
        EXPECT_CUDA(is_pinned ? cudaFreeHost(memory) : cudaFree(memory));
      }
    });
  };
  for (const bool is_pinned : {false, true}) {
    EXPECT_TRUE(cases::has_no_findings(store(8, is_pinned, true)));
    for (const bool is_freed : {false, true}) {
      const Finding finding = only_error(store(9, is_pinned, is_freed), Kind::out_of_bounds);
      EXPECT_EQ(finding.accesses.at(0).element, 8);
    }
  }
  EXPECT_EQ(only_error(store(1025, false, true), Kind::out_of_bounds).accesses.at(0).place.line,
            line);
}

TEST_F(Misuse, PinnedMemoryStartsUnwrittenAndACopyOfItIsToo) {
  const Report report = runtime::emulator_alone().observe([&] {
    int* pinned = nullptr;
    EXPECT_CUDA(cudaMallocHost(&pinned, sizeof host));
    std::fill_n(pinned, 7, 0);
    EXPECT_CUDA(cudaMemcpy(device, pinned, sizeof host, cudaMemcpyHostToDevice));
    double_each<<<1, 8>>>(device);
  });
  EXPECT_EQ(only_error(report, Kind::uninitialized_read).accesses.at(0).element, 7);
}

TEST_F(Misuse, ACopyOfUnwrittenMemoryIsUnwritten) {
  const Report report = h.observe([&] {
    void* copy = nullptr;
    EXPECT_CUDA(cudaMalloc(&copy, sizeof host));
    EXPECT_CUDA(cudaMemset(device, 0, 7 * sizeof(int)));
    EXPECT_CUDA(cudaMemcpy(copy, device, sizeof host, cudaMemcpyDeviceToDevice));
    double_each<<<1, 8>>>(static_cast<int*>(copy));
  });
  EXPECT_EQ(only_error(report, Kind::uninitialized_read).accesses.at(0).element, 7);
}

TEST_F(Misuse, ManagedMemoryStartsUnwritten) {
  const Report report = h.observe([] {
    int* managed = nullptr;
    EXPECT_CUDA(cudaMallocManaged(&managed, 3 * sizeof(int)));
    managed[0] = 0;
    managed[2] = 0;
    double_each<<<1, 3>>>(managed);
  });
  const Finding finding = only_error(report, Kind::uninitialized_read);
  EXPECT_EQ(finding.count, 1U);
  EXPECT_EQ(finding.accesses.at(0).element, 1);
}

TEST_F(Misuse, UnwrittenOutputShowsWhenItIsCopiedBack) {
  const auto fetch_after_six = [&](std::size_t count) {
    return h.observe([&] {
      number_each<<<1, 6>>>(device);
      runtime::fetch(device, count);
    });
  };
  EXPECT_TRUE(cases::has_no_findings(fetch_after_six(6)));
  const Finding finding = all_of(fetch_after_six(8), Kind::unwritten_output).at(0);
  EXPECT_EQ(finding.severity, Severity::warning);
  EXPECT_EQ(finding.count, 2U);
  EXPECT_EQ(finding.accesses.at(0).element, 6);
}

}  // namespace
