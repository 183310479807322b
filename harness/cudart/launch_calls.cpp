// The ways in which host code launches a kernel: <<<>>>, and cudaLaunchKernel with its kin.

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "emu/source/built_ins.hpp"
#include "emu/source/cuda/launches.hpp"
#include "harness/cudart/kernels.hpp"
#include "harness/cudart/launch.hpp"

namespace warpdiff::detail {
namespace {

/// What stands between <<< and >>>, until the kernel's probe takes it.
struct PendingLaunch {
  Launch shape;
  cudaStream_t stream = nullptr;
  /// A launch may stand among another's arguments, so they form a stack.
  PendingLaunch* outer = nullptr;
  CallSite site = CallSite::here();
  int exceptions = std::uncaught_exceptions();
  bool is_taken = false;
};

/// Owns the stack. It has no destructor, since a static destructor may launch.
thread_local PendingLaunch* innermost_launch = nullptr;

const PendingLaunch* take_pending_launch() {
  PendingLaunch* pending = innermost_launch;
  while (pending != nullptr && pending->is_taken) {
    pending = pending->outer;
  }
  if (pending != nullptr) {
    pending->is_taken = true;
  }
  return pending;
}

void launch_pending(const PendingLaunch& pending, const KernelCall& call,
                    std::optional<KernelIdentity> identity) {
  launch_from_host(RuntimeCall("<<<>>>", pending.site), {pending.shape, call, std::move(identity)},
                   pending.stream);
}

cudaError_t launch_by_address(const RuntimeCall& call, const void* function, void** values,
                              LaunchRequest request, cudaStream_t stream) {
  const auto refuse = [&](cudaError_t code, const char* message) {
    return call.give(reject_launch(call, code, message));
  };
  if (function == nullptr) {
    return refuse(cudaErrorInvalidDeviceFunction, "the kernel of a launch is a null pointer");
  }
  request.identity = identify(kernel_at(function));
  std::vector<Argument> arguments;
  if (request.identity) {
    for (const std::size_t size : request.identity->sizes) {
      if (values == nullptr || values[arguments.size()] == nullptr) {
        return refuse(cudaErrorInvalidValue, "a launch lacks an argument for its kernel");
      }
      arguments.push_back({values[arguments.size()], size});
    }
    request.call = {kernel_at(function), request.identity->invoke, arguments.data(),
                    arguments.size()};
  }
  return call.give(launch_from_host(call, std::move(request), stream));
}

}  // namespace

LaunchConfiguration::LaunchConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes,
                                         cudaStream_t stream) {
  innermost_launch = new PendingLaunch{{grid, block, shared_bytes}, stream, innermost_launch};
}

LaunchConfiguration::~LaunchConfiguration() noexcept(false) {
  const std::unique_ptr<PendingLaunch> pending(innermost_launch);
  innermost_launch = pending->outer;
  if (!pending->is_taken && std::uncaught_exceptions() == pending->exceptions) {
    launch_pending(*pending, {}, std::nullopt);
  }
}

bool enter_kernel(const std::type_info& self, const unsigned char* image, const KernelCall& call) {
  if (running_thread != nullptr) {
    return false;
  }
  KernelIdentity identity = identity_of(self, image, call);
  if (answer_identify(identity)) {
    return true;
  }
  if (const PendingLaunch* pending = take_pending_launch()) {
    launch_pending(*pending, call, std::move(identity));
  } else {
    reject_launch(RuntimeCall("a kernel"), cudaErrorMissingConfiguration,
                  "a kernel is called like a function, with no <<<>>>");
  }
  return true;
}

extern "C" {

cudaError_t warpdiff_cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                      std::size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address(RuntimeCall("cudaLaunchKernel"), function, arguments,
                           {.shape = {grid, block, shared_bytes}}, stream);
}

cudaError_t warpdiff_cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                                 void** arguments, std::size_t shared_bytes,
                                                 cudaStream_t stream) {
  return launch_by_address(RuntimeCall("cudaLaunchCooperativeKernel"), function, arguments,
                           {.shape = {grid, block, shared_bytes}, .cooperative = true}, stream);
}

cudaError_t warpdiff_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                         void** arguments) {
  if (config == nullptr) {
    return runtime_call("cudaLaunchKernelEx",
                        [](const RuntimeCall&) { return cudaErrorInvalidValue; });
  }
  const RuntimeCall call("cudaLaunchKernelEx");
  LaunchRequest request{.shape = {config->gridDim, config->blockDim, config->dynamicSmemBytes}};
  // The other attributes are hints, or loosen an order that is kept here.
  for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    const auto& cluster = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeCooperative) {
      request.cooperative = attribute.val.cooperative != 0;
    } else if (attribute.id == cudaLaunchAttributeClusterDimension &&
               cluster.x * cluster.y * cluster.z > 1) {
      return call.unsupported("a launch in clusters");
    }
  }
  return launch_by_address(call, function, arguments, std::move(request), config->stream);
}

}  // extern "C"

}  // namespace warpdiff::detail
