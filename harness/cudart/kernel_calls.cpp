// The runtime API's calls about a kernel: its attributes and its occupancy.

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "emu/engine/thread.hpp"
#include "harness/cudart/kernels.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail {
namespace {

struct AskedKernel {
  KernelFacts facts;
  KernelSettings& settings;
  Target target;

  [[nodiscard]] std::uint64_t most_threads() const {
    const std::uint64_t by_registers = std::min<std::uint64_t>(
        threads_by_registers(facts.resources, target), most_threads_per_block);
    const auto bound = static_cast<std::uint64_t>(facts.kernel->max_threads);
    return bound != 0 ? std::min(bound, by_registers) : by_registers;
  }

  [[nodiscard]] std::size_t most_shared_bytes() const {
    return dynamic_shared_limit(facts, settings.max_shared_bytes);
  }
};

cudaError_t kernel_call(const char* name, const void* function,
                        const std::function<cudaError_t(const AskedKernel&)>& body) {
  return runtime_call(name, [&](const RuntimeCall& call) {
    if (function == nullptr) {
      return cudaErrorInvalidDeviceFunction;
    }
    const Target target = device_target(call.observation.state().options);
    const std::optional<KernelIdentity> identity = identify(kernel_at(function));
    const std::optional<KernelFacts> facts = identity ? facts_of(*identity, target) : std::nullopt;
    if (!identity || !facts) {
      return call.unsupported(fmt::format("`{}` of a kernel that warpdiff did not compile", name));
    }
    return body({*facts, settings_of(*identity), target});
  });
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return kernel_call("cudaFuncGetAttributes", function, [&](const AskedKernel& kernel) {
    const Resources& resources = kernel.facts.resources;
    const Cubin* cubin = select_cubin(*kernel.facts.build, kernel.target.architecture);
    cudaFuncAttributes known{};
    known.sharedSizeBytes = resources.static_shared_bytes;
    known.localSizeBytes = resources.frame_bytes;
    known.numRegs = resources.registers;
    known.maxThreadsPerBlock = static_cast<int>(kernel.most_threads());
    known.ptxVersion = kernel.facts.build->architecture;
    known.binaryVersion = cubin != nullptr ? cubin->architecture : kernel.target.architecture;
    known.maxDynamicSharedSizeBytes = static_cast<int>(kernel.most_shared_bytes());
    known.preferredShmemCarveout = kernel.settings.carveout;
    return answer(attributes, known);
  });
}

cudaError_t warpdiff_cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute,
                                          int value) {
  return kernel_call("cudaFuncSetAttribute", function, [&](const AskedKernel& kernel) {
    constexpr int whole_carveout = 100;
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      const auto bytes = static_cast<std::size_t>(value);
      if (value < 0 ||
          bytes + kernel.facts.resources.static_shared_bytes > kernel.target.max_shared_bytes) {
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
                     [](const AskedKernel&) { return cudaSuccess; });
}

cudaError_t warpdiff_cudaFuncSetSharedMemConfig(const void* function, int /*hint*/) {
  return kernel_call("cudaFuncSetSharedMemConfig", function,
                     [](const AskedKernel&) { return cudaSuccess; });
}

cudaError_t warpdiff_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                                   const void* function,
                                                                   int threads,
                                                                   std::size_t shared_bytes) {
  return kernel_call(
      "cudaOccupancyMaxActiveBlocksPerMultiprocessor", function, [&](const AskedKernel& kernel) {
        if (threads <= 0) {
          return cudaErrorInvalidValue;
        }
        const auto count = static_cast<std::uint64_t>(threads);
        const bool fits =
            count <= most_threads_per_block && shared_bytes <= kernel.most_shared_bytes();
        return answer(blocks, fits ? blocks_per_multiprocessor(kernel.facts.resources, count,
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
      "cudaOccupancyAvailableDynamicSMemPerBlock", function, [&](const AskedKernel& kernel) {
        if (blocks <= 0 || threads <= 0) {
          return cudaErrorInvalidValue;
        }
        const std::size_t share =
            kernel.target.shared_bytes_per_multiprocessor / static_cast<std::size_t>(blocks);
        const std::size_t taken =
            kernel.facts.resources.static_shared_bytes + reserved_shared_bytes;
        return answer(bytes, std::min(share - std::min(share, taken), kernel.most_shared_bytes()));
      });
}

}  // extern "C"

}  // namespace warpdiff::detail
