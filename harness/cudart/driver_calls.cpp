// The few calls of CUDA's driver API that libraries make as they start. There is one device, with
// one context, which is always current. As in CUDA, these calls leave the runtime's last error
// alone.

#include <dlfcn.h>

#include <string>

#include "core/os/loaded_file.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {

extern "C" cudaError_t warpdiff_cudaDeviceGetAttribute(int*, cudaDeviceAttr, int);

namespace {

// The driver's statuses have the same numbers as the runtime's, so cudaError_t serves for both. A
// device is an int, and a context is a pointer.

/// Only its address is used.
char primary_context = 0;

cudaError_t on_device(int device, cudaError_t status = cudaSuccess) {
  return device == 0 ? status : cudaErrorInvalidDevice;
}

cudaError_t in_context(const void* context) {
  return context == &primary_context ? cudaSuccess : cudaErrorDeviceUninitialized;
}

Target current_target() {
  const RuntimeCall call("a query");
  return call.context.target(call.sink.harness.options);
}

cudaError_t in_stream(cudaStream_t stream, cudaError_t status) {
  return ContextLock().context.streams.find(stream) != nullptr ? status
                                                               : cudaErrorInvalidResourceHandle;
}

/// Gives warpdiff's version of a function. As in CUDA, a missing function is not an error if the
/// caller can be told with `status`, which is 0 for found and 1 for missing.
cudaError_t give_function(const char* name, void** function, int* status) {
  if (name == nullptr || function == nullptr) {
    return cudaErrorInvalidValue;
  }
  *function = dlsym(RTLD_DEFAULT, ("warpdiff_" + std::string(name)).c_str());
  answer(status, *function == nullptr ? 1 : 0);
  return *function != nullptr || status != nullptr ? cudaSuccess : cudaErrorSymbolNotFound;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
extern "C" {

cudaError_t warpdiff_cuInit(unsigned flags) {
  return flags == 0 ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t warpdiff_cuDriverGetVersion(int* version) {
  return answer(version, CUDART_VERSION);
}

cudaError_t warpdiff_cuGetErrorName(cudaError_t code, const char** name) {
  return answer(name, error_name(code));
}

cudaError_t warpdiff_cuGetErrorString(cudaError_t code, const char** description) {
  return answer(description, error_description(code));
}

cudaError_t warpdiff_cuDeviceGetCount(int* count) {
  return answer(count, 1);
}

cudaError_t warpdiff_cuDeviceGet(int* device, int ordinal) {
  return on_device(ordinal, answer(device, 0));
}

cudaError_t warpdiff_cuDeviceGetName(char* name, int length, int device) {
  if (name == nullptr || length <= 0) {
    return cudaErrorInvalidValue;
  }
  name[current_target().name.copy(name, static_cast<std::size_t>(length) - 1)] = '\0';
  return on_device(device);
}

cudaError_t warpdiff_cuDeviceTotalMem(std::size_t* bytes, int device) {
  return on_device(device, answer(bytes, device_memory_bytes));
}

cudaError_t warpdiff_cuDeviceComputeCapability(int* major, int* minor, int device) {
  const int architecture = current_target().architecture;
  answer(major, architecture / 10);
  return on_device(device, answer(minor, architecture % 10));
}

/// The driver numbers its attributes as the runtime does.
cudaError_t warpdiff_cuDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (value == nullptr || device != 0 || attribute < cudaDevAttrMaxThreadsPerBlock ||
      attribute >= cudaDevAttrMax) {
    return on_device(device, cudaErrorInvalidValue);
  }
  return warpdiff_cudaDeviceGetAttribute(value, attribute, device);
}

cudaError_t warpdiff_cuDevicePrimaryCtxRetain(void** context, int device) {
  return on_device(device, answer(context, &primary_context));
}

cudaError_t warpdiff_cuDevicePrimaryCtxRelease(int device) {
  return on_device(device);
}

cudaError_t warpdiff_cuDevicePrimaryCtxSetFlags(int device, unsigned flags) {
  ContextLock().context.settings.flags = flags;
  return on_device(device);
}

cudaError_t warpdiff_cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  answer(flags, ContextLock().context.settings.flags);
  return on_device(device, answer(is_active, 1));
}

cudaError_t warpdiff_cuCtxGetCurrent(void** context) {
  return answer(context, &primary_context);
}

cudaError_t warpdiff_cuCtxSetCurrent(void* context) {
  return context == nullptr ? cudaSuccess : in_context(context);
}

cudaError_t warpdiff_cuCtxPushCurrent(void* context) {
  return in_context(context);
}

cudaError_t warpdiff_cuCtxPopCurrent(void** context) {
  answer(context, &primary_context);
  return cudaSuccess;
}

cudaError_t warpdiff_cuCtxGetDevice(int* device) {
  return answer(device, 0);
}

cudaError_t warpdiff_cuCtxGetApiVersion(void* /*context*/, unsigned* version) {
  constexpr unsigned unchanged_since_cuda_3_2 = 3020;
  return answer(version, unchanged_since_cuda_3_2);
}

cudaError_t warpdiff_cuCtxSynchronize() {
  return runtime_call("cuCtxSynchronize",
                      [](const RuntimeCall& call) { return call.context.synchronise(call); });
}

cudaError_t warpdiff_cuStreamGetCtx(cudaStream_t stream, void** context) {
  return in_stream(stream, answer(context, &primary_context));
}

cudaError_t warpdiff_cuStreamGetCtx_v2(cudaStream_t stream, void** context, void** green_context) {
  answer(green_context, nullptr);
  return warpdiff_cuStreamGetCtx(stream, context);
}

cudaError_t warpdiff_cuStreamGetDevice(cudaStream_t stream, int* device) {
  return in_stream(stream, answer(device, 0));
}

cudaError_t warpdiff_cuGetProcAddress(const char* name, void** function) {
  return give_function(name, function, nullptr);
}

cudaError_t warpdiff_cuGetProcAddress_v2(const char* name, void** function, int version,
                                         std::uint64_t /*flags*/, int* status) {
  constexpr int first_with_status = 12000;
  const bool wants_self = name != nullptr && std::string_view(name) == "cuGetProcAddress";
  return give_function(wants_self && version >= first_with_status ? "cuGetProcAddress_v2" : name,
                       function, status);
}

cudaError_t warpdiff_cudaGetDriverEntryPoint(const char* name, void** function,
                                             unsigned long long flags, int* status) {
  return warpdiff_cuGetProcAddress_v2(name, function, CUDART_VERSION, flags, status);
}

cudaError_t warpdiff_cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                      unsigned version, unsigned long long flags,
                                                      int* status) {
  return warpdiff_cuGetProcAddress_v2(name, function, static_cast<int>(version), flags, status);
}

/// NVIDIA's own runtime asks for the driver's private tables as it starts. It gets here only if it
/// is linked statically or has another major version, and so was not replaced by warpdiff's.
cudaError_t warpdiff_cuGetExportTable(const void** /*table*/, const void* /*id*/) {
  const std::string caller = LoadedFile::name_at(address_of(__builtin_return_address(0)));
  static_cast<void>(
      RuntimeCall("cuGetExportTable").unsupported(fact::UnsupportedCall::own_runtime, caller));
  return cudaErrorNotSupported;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace warpdiff::detail::harness
