// The runtime API's calls about errors.

#include <algorithm>
#include <array>
#include <span>

#include "emu/source/cuda/launches.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail {
namespace {

struct ErrorText {
  cudaError_t code;
  const char* text;
};

constexpr std::array error_names{
#include "error_names.inc"
};

/// CUDA's wording of the errors that warpdiff gives, or that programs commonly make themselves.
constexpr auto error_descriptions = std::to_array<ErrorText>({
    {cudaSuccess, "no error"},
    {cudaErrorInvalidValue, "invalid argument"},
    {cudaErrorMemoryAllocation, "out of memory"},
    {cudaErrorInitializationError, "initialization error"},
    {cudaErrorInvalidConfiguration, "invalid configuration argument"},
    {cudaErrorInvalidPitchValue, "invalid pitch argument"},
    {cudaErrorInvalidSymbol, "invalid device symbol"},
    {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {cudaErrorInvalidDeviceFunction, "invalid device function"},
    {cudaErrorNoDevice, "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "invalid device ordinal"},
    {cudaErrorUnsupportedLimit, "limit is not supported on this architecture"},
    {cudaErrorInvalidResourceHandle, "invalid resource handle"},
    {cudaErrorNotReady, "device not ready"},
    {cudaErrorIllegalAddress, "an illegal memory access was encountered"},
    {cudaErrorLaunchOutOfResources, "too many resources requested for launch"},
    {cudaErrorLaunchTimeout, "the launch timed out and was terminated"},
    {cudaErrorAssert, "device-side assert triggered"},
    {cudaErrorHostMemoryAlreadyRegistered,
     "part or all of the requested memory range is already mapped"},
    {cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"},
    {cudaErrorIllegalInstruction, "an illegal instruction was encountered"},
    {cudaErrorMisalignedAddress, "misaligned address"},
    {cudaErrorLaunchFailure, "unspecified launch failure"},
    {cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"},
    {cudaErrorNotSupported, "operation not supported"},
    {cudaErrorUnknown, "unknown error"},
});

const char* text_of(cudaError_t code, std::span<const ErrorText> texts, const char* otherwise) {
  const auto found = std::ranges::find(texts, code, &ErrorText::code);
  return found != texts.end() ? found->text : otherwise;
}

}  // namespace

const char* error_name(cudaError_t code) {
  return text_of(code, error_names, "unrecognized error code");
}

void operator,(cudaError_t status, Dropped /*unused*/) {
  if (status != cudaSuccess) {
    const auto turn = device_turn();
    current_observation().errors().drop(status);
  }
}

extern "C" {

const char* warpdiff_cudaGetErrorName(cudaError_t code) {
  return error_name(code);
}

const char* warpdiff_cudaGetErrorString(cudaError_t code) {
  return text_of(code, error_descriptions, error_name(code));
}

cudaError_t warpdiff_cudaGetLastError() {
  const RuntimeCall call("cudaGetLastError");
  return call.give(call.observation.errors().take_last());
}

cudaError_t warpdiff_cudaPeekAtLastError() {
  const RuntimeCall call("cudaPeekAtLastError");
  return call.give(call.observation.errors().peek_last());
}

}  // extern "C"

}  // namespace warpdiff::detail
