#include "harness/context/errors.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

namespace warpdiff::detail::harness {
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
    {cudaErrorNotPermitted, "operation not permitted"},
    {cudaErrorMissingConfiguration, "__global__ function call is not configured"},
    {cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"},
    {cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"},
    {cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"},
    {cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"},
    {cudaErrorNotSupported, "operation not supported"},
    {cudaErrorUnknown, "unknown error"},
});

const char* text_of(cudaError_t code, std::span<const ErrorText> texts, const char* otherwise) {
  const auto found = std::ranges::find(texts, code, &ErrorText::code);
  return found != texts.end() ? found->text : otherwise;
}

}  // namespace

std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> count = 0;
  thread_local const std::uint64_t number = ++count;
  return number;
}

const char* error_name(cudaError_t code) {
  return text_of(code, error_names, "unrecognized error code");
}

const char* error_description(cudaError_t code) {
  return text_of(code, error_descriptions, error_name(code));
}

void ErrorState::raise(const RaisedError& error) {
  last_[thread_number()] = error.code;
  expect_check(error);
}

void ErrorState::reset() {
  sticky_ = cudaSuccess;
  is_sticky_met_ = false;
  last_.clear();
}

cudaError_t ErrorState::meet_sticky() {
  is_sticky_met_ = sticky_ != cudaSuccess;
  if (is_sticky_met_) {
    last_[thread_number()] = sticky_;
  }
  return sticky_;
}

cudaError_t ErrorState::peek_last() const {
  const auto last = last_.find(thread_number());
  return last == last_.end() ? cudaSuccess : last->second;
}

cudaError_t ErrorState::take_last() {
  const cudaError_t last = peek_last();
  last_.erase(thread_number());
  return last;
}

void ErrorState::deliver(cudaError_t status, const CallSite& site) {
  if (status == cudaSuccess) {
    return;
  }
  has_delivered_ = true;
  delivered_.erase(thread_number());
  if (auto error = unchecked_.extract(status)) {
    error.mapped().dropped_at = error.mapped().dropped_at.value_or(site);
    delivered_.emplace(thread_number(), std::move(error.mapped()));
  }
}

void ErrorState::drop(cudaError_t status) {
  auto error = delivered_.extract(thread_number());
  if (error && error.mapped().code == status) {
    expect_check(error.mapped());
  }
}

}  // namespace warpdiff::detail::harness
