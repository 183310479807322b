// The ways in which host code launches a kernel: <<<>>>, cudaLaunchKernel and its variants.

#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <warpdiff/error.hpp>

#include "emu/source/built_ins.hpp"
#include "emu/source/cuda/launches.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The values between <<< and >>>. They wait here until the host's copy of the kernel is called.
struct PendingLaunch {
  Launch shape;
  cudaStream_t stream = nullptr;
  /// One launch's arguments may contain another launch, so pending launches form a stack.
  PendingLaunch* outer = nullptr;
  CallSite site = CallSite::here();
  int exceptions = std::uncaught_exceptions();
  bool is_taken = false;
};

/// The top of the stack. It is a raw owning pointer, so that it still works in static destructors.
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

/// Returns the error that CUDA would give at once. Throws Error outside an observation.
cudaError_t submit_launch(const RuntimeCall& call, LaunchRequest request, cudaStream_t stream) {
  if (!call.sink.is_reported()) {
    throw Error(
        "warpdiff: a kernel was launched where nothing would check it; launch it inside "
        "Harness::observe, or pass it to Harness::run");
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
  const RuntimeCall call(name);
  if (function == nullptr) {
    return call.deliver(
        reject_launch(call, cudaErrorInvalidDeviceFunction, fact::BadCall::null_kernel));
  }
  std::vector<Argument> arguments;
  if (request.identity) {
    for (const std::size_t size : request.identity->sizes) {
      if (values == nullptr || values[arguments.size()] == nullptr) {
        return call.deliver(
            reject_launch(call, cudaErrorInvalidValue, fact::BadCall::missing_argument));
      }
      arguments.push_back({values[arguments.size()], size});
    }
    request.call = {kernel_at(function), request.identity->invoke, arguments.data(),
                    arguments.size()};
  }
  return call.deliver(submit_launch(call, std::move(request), stream));
}

}  // namespace

extern "C" {

cudaError_t warpdiff_cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                      std::size_t shared_bytes, cudaStream_t stream) {
  return launch_by_address("cudaLaunchKernel", function, arguments,
                           {.shape = {grid, block, shared_bytes}}, stream);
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
  LaunchRequest request{.shape = {config->gridDim, config->blockDim, config->dynamicSmemBytes}};
  // Other attributes are ignored: they are hints, or allow an overlap that never happens here.
  for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    const auto& cluster = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeCooperative) {
      request.cooperative = attribute.val.cooperative != 0;
    } else if (attribute.id == cudaLaunchAttributeClusterDimension &&
               cluster.x * cluster.y * cluster.z > 1) {
      return RuntimeCall("cudaLaunchKernelEx").unsupported(fact::UnsupportedCall::cluster_launch);
    }
  }
  return launch_by_address("cudaLaunchKernelEx", function, arguments, std::move(request),
                           config->stream);
}

}  // extern "C"

}  // namespace warpdiff::detail::harness

// Declared in emu/source/cuda/launches.hpp.
namespace warpdiff::detail {

using namespace harness;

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
  if (emu::running_thread != nullptr) {
    return false;
  }
  emu::KernelIdentity identity = emu::identity_of(self, image, call);
  if (emu::answer_identify(identity)) {
    return true;
  }
  if (const PendingLaunch* pending = take_pending_launch()) {
    launch_pending(*pending, call, std::move(identity));
  } else {
    reject_launch(RuntimeCall("a kernel"), cudaErrorMissingConfiguration,
                  fact::BadCall::missing_configuration);
  }
  return true;
}

}  // namespace warpdiff::detail
