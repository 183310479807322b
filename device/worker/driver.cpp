#include "device/worker/driver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::device {
namespace {

/// A way in which a launch can end.
struct Ending {
  CUresult result;
  Status status;
  std::string_view runtime_name;
};

constexpr auto endings = std::to_array<Ending>({
    {CUDA_SUCCESS, Status::completed, ""},
    {CUDA_ERROR_INVALID_VALUE, Status::invalid_launch, "cudaErrorInvalidValue"},
    {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, Status::invalid_launch, "cudaErrorLaunchOutOfResources"},
    {CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, Status::invalid_launch,
     "cudaErrorCooperativeLaunchTooLarge"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, Status::illegal_address, "cudaErrorIllegalAddress"},
    {CUDA_ERROR_INVALID_ADDRESS_SPACE, Status::illegal_address, "cudaErrorInvalidAddressSpace"},
    {CUDA_ERROR_INVALID_PC, Status::illegal_address, "cudaErrorInvalidPc"},
    {CUDA_ERROR_HARDWARE_STACK_ERROR, Status::illegal_address, "cudaErrorHardwareStackError"},
    {CUDA_ERROR_MISALIGNED_ADDRESS, Status::misaligned_address, "cudaErrorMisalignedAddress"},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, Status::illegal_instruction, "cudaErrorIllegalInstruction"},
    {CUDA_ERROR_ASSERT, Status::aborted, "cudaErrorAssert"},
    {CUDA_ERROR_LAUNCH_FAILED, Status::aborted, "cudaErrorLaunchFailure"},
    {CUDA_ERROR_LAUNCH_TIMEOUT, Status::timed_out, "cudaErrorLaunchTimeout"},
});

Target describe_device(const Driver& driver, CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.check(driver.cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute");
    return value;
  };
  std::array<char, 256> name{};
  driver.check(driver.cuDeviceGetName(name.data(), name.size() - 1, device), "cuDeviceGetName");

  Target target;
  target.name = name.data();
  target.architecture = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  target.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  target.threads_per_multiprocessor = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  target.blocks_per_multiprocessor = attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  target.registers_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  target.max_shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  target.shared_bytes_per_multiprocessor =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  return target;
}

std::string describe_driver(const Driver& driver) {
  if (std::string release = driver.library.release(); !release.empty()) {
    return release;
  }
  int version = 0;
  driver.check(driver.cuDriverGetVersion(&version), "cuDriverGetVersion");
  return fmt::format("for CUDA {}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace

void Driver::check(CUresult result, std::string_view call) const {
  if (result != CUDA_SUCCESS) {
    throw Error(
        fmt::format("{} failed with {} ({})", call, error_name(result), static_cast<int>(result)));
  }
}

std::string Driver::error_name(CUresult result) const {
  if (const auto* ending = std::ranges::find(endings, result, &Ending::result);
      ending != endings.end()) {
    return std::string(ending->runtime_name);
  }
  const char* name = nullptr;
  return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

Status status_of(CUresult result) {
  const auto* ending = std::ranges::find(endings, result, &Ending::result);
  return ending != endings.end() ? ending->status : Status::other;
}

GpuContext open_context(const Driver& driver) {
  CUdevice device = 0;
  driver.check(driver.cuDeviceGet(&device, 0), "cuDeviceGet");
  CUcontext context = nullptr;
  driver.check(driver.cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  driver.check(driver.cuCtxSetCurrent(context), "cuCtxSetCurrent");
  return {device, context, {describe_device(driver, device), describe_driver(driver)}};
}

}  // namespace warpdiff::detail::device
