// The ways in which host code launches a kernel: <<<>>>, cudaLaunchKernel and its variants. Also
// the calls about a kernel's attributes and occupancy.

#include <algorithm>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <warpdiff/error.hpp>

#include "emu/engine/thread.hpp"
#include "emu/source/built_ins.hpp"
#include "emu/source/cuda/launches.hpp"
#include "harness/context/nvcc_modules.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The runtime API takes a kernel as a pointer to data.
KernelAddress kernel_at(const void* function) {
  return reinterpret_cast<KernelAddress>(const_cast<void*>(function));
}

/// The values between <<< and >>>. They wait here until the host's copy of the kernel is called.
struct PendingLaunch {
  Launch shape;
  cudaStream_t stream = nullptr;
  /// One launch's arguments may contain another launch, so pending launches form a stack.
  PendingLaunch* outer = nullptr;
  CallSite site = CallSite::here();
  int exceptions = std::uncaught_exceptions();
  bool is_taken = false;
  /// False for a launch in nvcc's code, which has no LaunchConfiguration to remove it.
  bool has_owner = true;
};

/// The top of this thread's stack of pending launches. A raw pointer still works in static
/// destructors, when a thread_local container would already be destroyed.
thread_local PendingLaunch* innermost_launch = nullptr;

/// The line of the <<<>>> whose kernel nvcc's code is about to launch by its address.
thread_local std::optional<CallSite> popped_site;

std::optional<PendingLaunch> take_pending_launch() {
  PendingLaunch** link = &innermost_launch;
  while (*link != nullptr && (*link)->is_taken) {
    link = &(*link)->outer;
  }
  if (*link == nullptr) {
    return std::nullopt;
  }
  (*link)->is_taken = true;
  const PendingLaunch taken = **link;
  if (!taken.has_owner) {
    delete std::exchange(*link, taken.outer);
  }
  return taken;
}

/// Returns the error that CUDA would give at once. Throws Error outside an observation.
cudaError_t submit_launch(const RuntimeCall& call, LaunchRequest request, cudaStream_t stream) {
  if (!call.sink.accepts_launches()) {
    throw Error(
        "warpdiff: a kernel was launched where nothing would check it; launch it inside "
        "Harness::observe, or pass it to Harness::run");
  }
  if (Queue::is_in_host_function()) {
    call.sink.errors.raise(
        {cudaErrorNotPermitted, fact::UncheckedError::rejected_launch, "", call.site});
    return cudaErrorNotPermitted;
  }
  if (const cudaError_t sticky = call.sink.errors.meet_sticky(); sticky != cudaSuccess) {
    call.sink.refuse_launch();
    return sticky;
  }
  return call.context.execute(call, std::move(request), stream);
}

void launch_pending(const PendingLaunch& pending, const KernelCall& call,
                    std::optional<emu::KernelIdentity> identity) {
  submit_launch(RuntimeCall("<<<>>>", pending.site), {pending.shape, call, std::move(identity)},
                pending.stream);
}

cudaError_t launch_by_address(const char* name, const void* function, void** values,
                              LaunchRequest request, cudaStream_t stream) {
  request.identity = identify_kernel(function);
  const std::optional<CallSite> chevrons = std::exchange(popped_site, std::nullopt);
  const RuntimeCall call(chevrons ? "<<<>>>" : name, chevrons ? *chevrons : CallSite::here());
  if (function == nullptr) {
    return call.deliver(
        call.reject_launch(cudaErrorInvalidDeviceFunction, fact::BadCall::null_kernel));
  }
  if (!add_arguments(request, function, values)) {
    return call.deliver(call.reject_launch(cudaErrorInvalidValue, fact::BadCall::missing_argument));
  }
  const cudaError_t status = submit_launch(call, std::move(request), stream);
  // <<<>>> gives its status to nobody.
  return chevrons ? status : call.deliver(status);
}

LaunchRequest request_for(const cudaLaunchConfig_t& config) {
  LaunchRequest request{.shape = {config.gridDim, config.blockDim, config.dynamicSmemBytes}};
  // Other attributes are hints.
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    const auto& [x, y, z] = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeCooperative) {
      request.cooperative = attribute.val.cooperative != 0;
    } else if (attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization) {
      request.is_dependent = attribute.val.programmaticStreamSerializationAllowed != 0;
    } else if (attribute.id == cudaLaunchAttributeClusterDimension && (x | y | z) != 0) {
      request.shape.cluster = dim3(x, y, z);
    }
  }
  return request;
}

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
    return settings.max_shared_bytes.value_or(emu::default_shared_limit -
                                              resources.static_shared_bytes);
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

std::optional<emu::KernelIdentity> identify_kernel(const void* function) {
  std::optional<emu::KernelIdentity> identity = find_nvcc_kernel(function);
  return identity || function == nullptr ? identity : emu::identify(kernel_at(function));
}

bool add_arguments(LaunchRequest& request, const void* function, void** values) {
  if (!request.identity) {
    return true;
  }
  std::vector<Argument> arguments;
  for (const std::size_t size : request.identity->sizes) {
    if (values == nullptr || values[arguments.size()] == nullptr) {
      return false;
    }
    arguments.push_back({values[arguments.size()], size});
  }
  request.call = {kernel_at(function), request.identity->invoke, arguments.data(),
                  arguments.size()};
  request = std::get<LaunchRequest>(owned(request));
  return true;
}

extern "C" {

cudaError_t warpdiff_cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                      std::size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address("cudaLaunchKernel", function, arguments,
                           {.shape = {grid, block, shared_bytes}}, stream);
}

// nvcc turns `k<<<shape>>>(arguments)` into a push of the shape and a call of k's stand-in. That
// pops the shape and launches. A cudaKernel_t is simply the stand-in's address.

unsigned warpdiff___cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes,
                                              cudaStream_t stream) {
  innermost_launch = new PendingLaunch{{grid, block, shared_bytes}, stream, innermost_launch};
  innermost_launch->has_owner = false;
  return 0;
}

cudaError_t warpdiff___cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes,
                                                cudaStream_t* stream) {
  const std::optional<PendingLaunch> pending = take_pending_launch();
  if (!pending) {
    return RuntimeCall("a kernel")
        .reject_launch(cudaErrorMissingConfiguration, fact::BadCall::missing_configuration);
  }
  *grid = pending->shape.grid;
  *block = pending->shape.block;
  *shared_bytes = pending->shape.shared_bytes;
  *stream = pending->stream;
  popped_site = pending->site;
  return cudaSuccess;
}

cudaError_t warpdiff___cudaGetKernel(const void** kernel, const void* function) {
  return answer(kernel, function);
}

cudaError_t warpdiff___cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        std::size_t shared_bytes, cudaStream_t stream) {
  return warpdiff_cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t warpdiff_cudaGetKernel(const void** kernel, const void* function) {
  return kernel_call("cudaGetKernel", function,
                     [&](const TargetKernel&) { return answer(kernel, function); });
}

cudaError_t warpdiff_cudaFuncGetName(const char** name, const void* function) {
  return kernel_call("cudaFuncGetName", function, [&](const TargetKernel& kernel) {
    return answer(name, kernel.kernel->gpu_symbol.c_str());
  });
}

cudaError_t warpdiff_cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                                 void** arguments, std::size_t shared_bytes,
                                                 cudaStream_t stream) {
  return launch_by_address("cudaLaunchCooperativeKernel", function, arguments,
                           {.shape = {grid, block, shared_bytes}, .cooperative = true}, stream);
}

cudaError_t warpdiff_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                         void** arguments) {
  if (config == nullptr) {
    return runtime_call("cudaLaunchKernelEx",
                        [](const RuntimeCall&) { return cudaErrorInvalidValue; });
  }
  return launch_by_address("cudaLaunchKernelEx", function, arguments, request_for(*config),
                           config->stream);
}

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
    } else if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      kernel.settings.allows_large_clusters = value != 0;
    }
    return attribute < cudaFuncAttributeMax ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t warpdiff_cudaKernelSetAttributeForDevice(const void* kernel,
                                                     cudaFuncAttribute attribute, int value,
                                                     int /*device*/) {
  return warpdiff_cudaFuncSetAttribute(kernel, attribute, value);
}

cudaError_t warpdiff_cudaFuncSetCacheConfig(const void* function, int hint) {
  return kernel_call("cudaFuncSetCacheConfig", function, [&](const TargetKernel&) {
    return hint <= cudaFuncCachePreferEqual ? cudaSuccess : cudaErrorInvalidValue;
  });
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
        return answer(blocks,
                      fits ? emu::blocks_per_multiprocessor(kernel.resources, count, shared_bytes,
                                                            kernel.target, kernel.settings.carveout)
                           : 0);
      });
}

cudaError_t warpdiff_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, const void* function, int threads, std::size_t shared_bytes, unsigned flags) {
  return warpdiff_cudaOccupancyMaxActiveBlocksPerMultiprocessor(
      flags <= cudaOccupancyDisableCachingOverride ? blocks : nullptr, function, threads,
      shared_bytes);
}

cudaError_t warpdiff_cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* bytes,
                                                               const void* function, int blocks,
                                                               int threads) {
  return kernel_call(
      "cudaOccupancyAvailableDynamicSMemPerBlock", function, [&](const TargetKernel& kernel) {
        if (blocks <= 0 || threads <= 0 ||
            emu::blocks_per_multiprocessor(kernel.resources, threads, 0, kernel.target) <
                static_cast<std::uint64_t>(blocks)) {
          return cudaErrorInvalidValue;
        }
        // As in CUDA, the memory that is reserved for each block is not counted.
        constexpr std::size_t unit = 128;
        const std::size_t share =
            kernel.target.shared_bytes_per_multiprocessor / blocks / unit * unit;
        const std::size_t taken = kernel.resources.static_shared_bytes;
        return answer(bytes, std::min(share - std::min(share, taken), kernel.most_shared_bytes()));
      });
}

cudaError_t warpdiff_cudaOccupancyMaxPotentialClusterSize(int* size, const void* function,
                                                          const cudaLaunchConfig_t* /*config*/) {
  return kernel_call(
      "cudaOccupancyMaxPotentialClusterSize", function, [&](const TargetKernel& kernel) {
        return answer(size, emu::largest_cluster(kernel.settings.allows_large_clusters));
      });
}

/// A real GPU may hold a few clusters fewer, since each must lie in one group of multiprocessors.
cudaError_t warpdiff_cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                                    const cudaLaunchConfig_t* config) {
  return kernel_call("cudaOccupancyMaxActiveClusters", function, [&](const TargetKernel& kernel) {
    if (config == nullptr || emu::volume(config->blockDim) == 0) {
      return cudaErrorInvalidValue;
    }
    const Launch shape = with_stated_sizes(request_for(*config).shape, *kernel.kernel);
    const std::uint64_t each = emu::blocks_per_multiprocessor(
        kernel.resources, emu::volume(shape.block), shape.shared_bytes, kernel.target);
    return emu::volume(shape.cluster) == 0 ? cudaErrorInvalidClusterSize
                                           : answer(clusters, each * kernel.target.multiprocessors /
                                                                  emu::volume(shape.cluster));
  });
}

}  // extern "C"

}  // namespace warpdiff::detail::harness

// Declared in emu/source/cuda/launches.hpp.
namespace warpdiff::detail {

using namespace harness;

LaunchConfiguration::LaunchConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes,
                                         cudaStream_t stream, cudaStream_t by_default) {
  innermost_launch = new PendingLaunch{
      {grid, block, shared_bytes}, stream != nullptr ? stream : by_default, innermost_launch};
}

LaunchConfiguration::~LaunchConfiguration() noexcept(false) {
  // An exception may have kept nvcc's code from taking its launch.
  while (!innermost_launch->has_owner) {
    delete std::exchange(innermost_launch, innermost_launch->outer);
  }
  const std::unique_ptr<PendingLaunch> pending(innermost_launch);
  innermost_launch = pending->outer;
  if (!pending->is_taken && std::uncaught_exceptions() == pending->exceptions) {
    launch_pending(*pending, {}, std::nullopt);
  }
}

bool enter_kernel(const std::type_info& self, const unsigned char* image, const KernelCall& call) {
  if (emu::running_thread != nullptr) {
    return false;
  }
  emu::KernelIdentity identity = emu::identity_of(self, image, call);
  if (emu::answer_identify(identity)) {
    return true;
  }
  if (const std::optional<PendingLaunch> pending = take_pending_launch()) {
    launch_pending(*pending, call, std::move(identity));
  } else {
    const RuntimeCall plain_call("a kernel");
    static_cast<void>(plain_call.reject_launch(cudaErrorMissingConfiguration,
                                               fact::BadCall::missing_configuration));
  }
  return true;
}

}  // namespace warpdiff::detail
