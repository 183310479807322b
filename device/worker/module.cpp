#include "device/worker/module.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/serial.hpp"
#include "device/worker/helper_ptx.hpp"

namespace warpdiff::detail::device {
namespace {

constexpr auto shared_limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
/// CUDA's limit on a kernel's parameters.
constexpr std::size_t max_parameter_bytes = 32764;

/// Clamps a size to fit the driver's `int`, so that a huge size cannot wrap round to a valid one.
int driver_size(std::size_t bytes) {
  return static_cast<int>(std::min(bytes, std::size_t{1} << 30));
}

/// Zero-padded copies of the arguments, valid until the next call. The driver reads as many bytes
/// as device code expects, and a type may be larger in device code than on the host.
std::vector<void*> padded(const std::vector<Bytes>& arguments) {
  struct Copy {
    Bytes bytes = Bytes(max_parameter_bytes);
    std::size_t used = 0;
  };
  // The copies are reused, since clearing them completely would take longer than a launch.
  static std::vector<Copy> copies;
  copies.resize(std::max(copies.size(), arguments.size()));
  std::vector<void*> pointers;
  for (const Bytes& argument : arguments) {
    Copy& copy = copies[pointers.size()];
    copy.bytes.resize(std::max(copy.bytes.size(), argument.size()));
    std::fill_n(copy.bytes.begin(), std::exchange(copy.used, argument.size()), 0);
    std::ranges::copy(argument, copy.bytes.begin());
    pointers.push_back(copy.bytes.data());
  }
  return pointers;
}

std::string cure_for(CUresult result, const Target& gpu) {
  std::string rebuild =
      fmt::format("add {} to the ARCHITECTURES of warpdiff_add_test", gpu.architecture);
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "free some of its memory, or make the __device__ variables smaller";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_INVALID_IMAGE:
      return "update the driver, which may be older than the toolkit, or " + rebuild;
    default:
      return rebuild;
  }
}

CUmodule spare_helpers(const Driver& driver) {
  static CUmodule helpers = nullptr;
  if (helpers == nullptr) {
    driver.check(driver.cuModuleLoadData(&helpers, helper_ptx), "cuModuleLoadData");
  }
  return helpers;
}

}  // namespace

Module::Module(const Driver& driver, ByteView code, const std::string& architectures,
               const Target& gpu)
    : driver_(driver) {
  // The driver takes PTX as a C string.
  const std::string text(code.begin(), code.end());
  const CUresult result = driver.cuModuleLoadData(&handle_, text.c_str());
  if (result != CUDA_SUCCESS) {
    throw Error(fmt::format("the {} (sm_{}) cannot load an image built as {} ({}): {}", gpu.name,
                            gpu.architecture, architectures, driver.error_name(result),
                            cure_for(result, gpu)));
  }
}

CUresult Module::launch(const std::string& symbol, const Launch& shape,
                        const std::vector<Bytes>& arguments, bool cooperative) {
  Function& kernel = function(symbol);
  const int limit = shape.max_shared_bytes != 0 ? driver_size(shape.max_shared_bytes)
                                                : kernel.default_shared_limit;
  if (limit != kernel.shared_limit) {
    if (const CUresult result = driver_.cuFuncSetAttribute(kernel.handle, shared_limit, limit);
        result != CUDA_SUCCESS) {
      return result;
    }
    kernel.shared_limit = limit;
  }
  std::vector<CUlaunchAttribute> attributes;
  if (cooperative) {
    attributes.push_back({.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}});
  }
  if (const auto [x, y, z] = shape.cluster; x * y * z != 1) {
    attributes.push_back(
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {x, y, z}}});
    // A GPU that has no clusters refuses this, and then the launch too.
    driver_.cuFuncSetAttribute(kernel.handle, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                               shape.allows_large_clusters ? 1 : 0);
  }
  const CUlaunchConfig config{shape.grid.x,
                              shape.grid.y,
                              shape.grid.z,
                              shape.block.x,
                              shape.block.y,
                              shape.block.z,
                              static_cast<unsigned>(driver_size(shape.shared_bytes)),
                              nullptr,
                              attributes.data(),
                              static_cast<unsigned>(attributes.size())};
  return driver_.cuLaunchKernelEx(&config, kernel.handle, padded(arguments).data(), nullptr);
}

AddressRange Module::variable(const std::string& symbol) const {
  CUdeviceptr address = 0;
  std::size_t size = 0;
  driver_.check(driver_.cuModuleGetGlobal(&address, &size, handle_, symbol.c_str()),
                fmt::format("cuModuleGetGlobal for `{}`", symbol));
  return {address, size};
}

void Module::restore(const std::string& symbol) {
  const AddressRange range = variable(symbol);
  const auto [entry, is_first_call] = load_time_bytes_.try_emplace(symbol, range.size);
  Bytes& bytes = entry->second;
  if (is_first_call) {
    driver_.check(driver_.cuMemcpyDtoH(bytes.data(), range.begin, range.size), "cuMemcpyDtoH");
  } else {
    driver_.check(driver_.cuMemcpyHtoD(range.begin, bytes.data(), range.size), "cuMemcpyHtoD");
  }
}

Module::Function& Module::function(const std::string& symbol) {
  if (!functions_.contains(symbol)) {
    Function found;
    CUresult result = driver_.cuModuleGetFunction(&found.handle, handle_, symbol.c_str());
    if (result == CUDA_ERROR_NOT_FOUND && (symbol == poison_kernel || symbol == guard_kernel)) {
      result = driver_.cuModuleGetFunction(&found.handle, spare_helpers(driver_), symbol.c_str());
    }
    driver_.check(result, fmt::format("cuModuleGetFunction for `{}`", symbol));
    driver_.check(
        driver_.cuFuncGetAttribute(&found.default_shared_limit, shared_limit, found.handle),
        "cuFuncGetAttribute");
    found.shared_limit = found.default_shared_limit;
    functions_.emplace(symbol, found);
  }
  return functions_.at(symbol);
}

void Precompiler::begin(const std::string& ptx) {
  codes_.emplace(checksum(bytes_of(ptx)), std::async(std::launch::async | std::launch::deferred,
                                                     &Precompiler::compile, this, ptx));
}

Bytes Precompiler::take(std::uint64_t module) {
  auto entry = codes_.extract(module);
  return entry ? entry.mapped().get() : Bytes();
}

/// Uses the driver's linker, because cuModuleLoadData blocks all other calls while it compiles.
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
  if (driver_.cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "instrumented", 0,
                            nullptr, nullptr) != CUDA_SUCCESS ||
      driver_.cuLinkComplete(link, &cubin, &size) != CUDA_SUCCESS) {
    return {ptx.begin(), ptx.end()};
  }
  const auto* const start = static_cast<const std::uint8_t*>(cubin);
  return {start, start + size};
}

}  // namespace warpdiff::detail::device
