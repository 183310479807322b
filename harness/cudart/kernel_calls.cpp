// The runtime API's calls about a kernel: its attributes and its occupancy.

#include <algorithm>
#include <functional>

#include "emu/engine/thread.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A kernel, in the build that the target GPU would run.
struct TargetKernel {
  const Build* build;
  const Kernel* kernel;
  Resources resources;
  KernelSettings& settings;
  Target target;

  [[nodiscard]] std::uint64_t most_threads() const {
    const std::uint64_t by_registers = std::min<std::uint64_t>(
        emu::threads_by_registers(resources, target), emu::most_threads_per_block);
    const auto bound = static_cast<std::uint64_t>(kernel->max_threads);
    return bound != 0 ? std::min(bound, by_registers) : by_registers;
  }

  [[nodiscard]] std::size_t most_shared_bytes() const {
    return settings.max_shared_bytes != 0
               ? settings.max_shared_bytes
               : emu::default_shared_limit - resources.static_shared_bytes;
  }
};

cudaError_t kernel_call(const char* name, const void* function,
                        const std::function<cudaError_t(const TargetKernel&)>& body) {
  const std::optional<emu::KernelIdentity> identity = identify_kernel(function);
  return runtime_call(name, [&](const RuntimeCall& call) {
    if (function == nullptr) {
      return cudaErrorInvalidDeviceFunction;
    }
    if (!identity) {
      return call.unsupported(fact::UnsupportedCall::foreign_kernel);
    }
    const Target target = call.context.target(call.sink.harness.options);
    const Build* newest = select_build(*identity->image, target.architecture);
    const Build& build = newest != nullptr ? *newest : identity->image->builds.front();
    const Kernel* kernel = find_kernel(build, identity->name);
    if (kernel == nullptr) {
      return call.unsupported(fact::UnsupportedCall::foreign_kernel);
    }
    return body({&build, kernel, emu::resources_on(build, *kernel, target),
                 call.context.settings.of(*identity), target});
  });
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return kernel_call("cudaFuncGetAttributes", function, [&](const TargetKernel& kernel) {
    const Resources& resources = kernel.resources;
    const Cubin* cubin = select_cubin(*kernel.build, kernel.target.architecture);
    cudaFuncAttributes known{};
    known.sharedSizeBytes = resources.static_shared_bytes;
    known.localSizeBytes = resources.frame_bytes;
    known.numRegs = resources.registers;
    known.maxThreadsPerBlock = static_cast<int>(kernel.most_threads());
    known.ptxVersion = kernel.build->architecture;
    known.binaryVersion = cubin != nullptr ? cubin->architecture : kernel.target.architecture;
    known.maxDynamicSharedSizeBytes = static_cast<int>(kernel.most_shared_bytes());
    known.preferredShmemCarveout = kernel.settings.carveout;
    return answer(attributes, known);
  });
}

cudaError_t warpdiff_cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute,
                                          int value) {
  return kernel_call("cudaFuncSetAttribute", function, [&](const TargetKernel& kernel) {
    constexpr int whole_carveout = 100;
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      const auto bytes = static_cast<std::size_t>(value);
      if (value < 0 ||
          bytes + kernel.resources.static_shared_bytes > kernel.target.max_shared_bytes) {
        return cudaErrorInvalidValue;
      }
      kernel.settings.max_shared_bytes = bytes;
    } else if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
      if (value < -1 || value > whole_carveout) {
        return cudaErrorInvalidValue;
      }
      kernel.settings.carveout = value;
    }
    return cudaSuccess;
  });
}

cudaError_t warpdiff_cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*hint*/) {
  return kernel_call("cudaFuncSetCacheConfig", function,
                     [](const TargetKernel&) { return cudaSuccess; });
}

cudaError_t warpdiff_cudaFuncSetSharedMemConfig(const void* function, int /*hint*/) {
  return kernel_call("cudaFuncSetSharedMemConfig", function,
                     [](const TargetKernel&) { return cudaSuccess; });
}

cudaError_t warpdiff_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                   const void* function,
                                                                   int threads,
                                                                   std::size_t shared_bytes) {
  return kernel_call(
      "cudaOccupancyMaxActiveBlocksPerMultiprocessor", function, [&](const TargetKernel& kernel) {
        if (threads <= 0) {
          return cudaErrorInvalidValue;
        }
        const auto count = static_cast<std::uint64_t>(threads);
        const bool fits =
            count <= emu::most_threads_per_block && shared_bytes <= kernel.most_shared_bytes();
        return answer(blocks, fits ? emu::blocks_per_multiprocessor(kernel.resources, count,
                                                                    shared_bytes, kernel.target)
                                   : 0);
      });
}

cudaError_t warpdiff_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* function, int threads, std::size_t shared_bytes, unsigned /*flags*/) {
  return warpdiff_cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads,
                                                                shared_bytes);
}

cudaError_t warpdiff_cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* bytes,
                                                               const void* function, int blocks,
                                                               int threads) {
  return kernel_call(
      "cudaOccupancyAvailableDynamicSMemPerBlock", function, [&](const TargetKernel& kernel) {
        if (blocks <= 0 || threads <= 0) {
          return cudaErrorInvalidValue;
        }
        const std::size_t share =
            kernel.target.shared_bytes_per_multiprocessor / static_cast<std::size_t>(blocks);
        const std::size_t taken = kernel.resources.static_shared_bytes + emu::reserved_shared_bytes;
        return answer(bytes, std::min(share - std::min(share, taken), kernel.most_shared_bytes()));
      });
}

}  // extern "C"

}  // namespace warpdiff::detail::harness
