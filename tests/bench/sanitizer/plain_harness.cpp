// Harness and Buffer as a program without warpdiff would have them: cudaMalloc, cudaMemcpy and a
// launch, with no poison and no guard space. The case tests, built by nvcc against this, are what
// compute-sanitizer is given. Their reports are empty, so their own assertions mean nothing.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <utility>
#include <vector>

#include <warpdiff/harness.hpp>

#include "core/findings/report_data.hpp"

namespace warpdiff {
namespace detail {

namespace harness {

struct HarnessState {
  Options options;
};

struct Allocation {
  Allocation(std::size_t elements, std::size_t bytes_each)
      : count(elements), element_bytes(bytes_each) {
    cudaMalloc(&data, count * element_bytes);
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { cudaFree(data); }

  void* data = nullptr;
  std::size_t count;
  std::size_t element_bytes;
};

}  // namespace harness

using harness::Allocation;

BufferHandle::BufferHandle() noexcept = default;
BufferHandle::BufferHandle(BufferHandle&& other) noexcept = default;
BufferHandle& BufferHandle::operator=(BufferHandle&& other) noexcept = default;
BufferHandle::~BufferHandle() = default;

BufferHandle::BufferHandle(std::unique_ptr<Allocation> allocation) noexcept
    : allocation_(std::move(allocation)) {}

void* BufferHandle::data() const noexcept {
  return allocation_ ? allocation_->data : nullptr;
}

std::size_t BufferHandle::size() const noexcept {
  return allocation_ ? allocation_->count : 0;
}

void BufferHandle::read(std::size_t first, std::size_t count, void* destination) const {
  if (destination != nullptr) {
    const std::size_t each = allocation_->element_bytes;
    cudaMemcpy(destination, static_cast<char*>(data()) + first * each, count * each,
               cudaMemcpyDeviceToHost);
  }
}

void BufferHandle::assign(const void* source, std::size_t count) {
  cudaMemcpy(data(), source, count * allocation_->element_bytes, cudaMemcpyHostToDevice);
}

// Nothing is compared or reported here, so there is nothing for these to change.
void BufferHandle::set_rule(Rule /*rule*/) {}  // NOLINT(performance-unnecessary-value-param)
void BufferHandle::set_partial() {}

}  // namespace detail

void Harness::allow(Kind /*kind*/) {}
void Harness::allow(Kind /*kind*/, const std::string& /*place*/) {}
void Harness::allow_in(Kind /*kind*/, const detail::BufferHandle& /*buffer*/) {}

Harness::Harness() : Harness(Options{}) {}
Harness::Harness(Options options)
    : state_(std::make_unique<detail::harness::HarnessState>(
          detail::harness::HarnessState{std::move(options)})) {}
Harness::Harness(Harness&& other) noexcept = default;
Harness& Harness::operator=(Harness&& other) noexcept = default;
Harness::~Harness() = default;

detail::BufferHandle Harness::allocate(const std::string& /*name*/, std::size_t size,
                                       const detail::ElementType& type) {
  return detail::BufferHandle(std::make_unique<detail::harness::Allocation>(size, type.size));
}

Report Harness::run_call(const Launch& launch, const detail::KernelCall& call) {
  // A launch that is kept off the GPU is a repeat, or one that would never end there.
  if (state_->options.gpu != GpuMode::off) {
    const void* kernel = reinterpret_cast<const void*>(call.kernel);
    std::vector<void*> arguments;
    for (std::size_t index = 0; index < call.argument_count; ++index) {
      arguments.push_back(const_cast<void*>(call.arguments[index].value));
    }
    if (launch.max_shared_bytes != 0) {
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           static_cast<int>(launch.max_shared_bytes));
    }
    std::puts("launching on the GPU");
    static_cast<void>(std::fflush(stdout));
    cudaLaunchKernel(kernel, launch.grid, launch.block, arguments.data(), launch.shared_bytes,
                     nullptr);
    cudaDeviceSynchronize();
  }
  // Some tests go on to their bug only once they have seen a GPU.
  return Report(detail::ReportData{.gpu = {.source = detail::GpuSource::live}});
}

}  // namespace warpdiff
