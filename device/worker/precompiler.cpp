#include "device/worker/precompiler.hpp"

#include <memory>

#include "device/wire.hpp"

namespace warpdiff::detail {

void Precompiler::begin(const std::string& ptx) {
  codes_.emplace(checksum(bytes_of(ptx)), std::async(std::launch::async | std::launch::deferred,
                                                     &Precompiler::compile, this, ptx));
}

Bytes Precompiler::take(std::uint64_t module) {
  auto entry = codes_.extract(module);
  return entry ? entry.mapped().get() : Bytes();
}

/// It takes the linker, since cuModuleLoadData holds up every other call while it compiles.
Bytes Precompiler::compile(std::string ptx) const {
  CUlinkState link = nullptr;
  if (driver_.cuCtxSetCurrent(context_) != CUDA_SUCCESS ||
      driver_.cuLinkCreate(0, nullptr, nullptr, &link) != CUDA_SUCCESS) {
    return {ptx.begin(), ptx.end()};
  }
  const std::unique_ptr<CUlinkState_st, decltype(driver_.cuLinkDestroy)> owner(
      link, driver_.cuLinkDestroy);
  void* cubin = nullptr;
  std::size_t size = 0;
  if (driver_.cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "witness", 0,
                            nullptr, nullptr) != CUDA_SUCCESS ||
      driver_.cuLinkComplete(link, &cubin, &size) != CUDA_SUCCESS) {
    return {ptx.begin(), ptx.end()};
  }
  const auto* const start = static_cast<const std::uint8_t*>(cubin);
  return {start, start + size};
}

}  // namespace warpdiff::detail
