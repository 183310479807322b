#include "device/driver_library.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <string_view>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::device {

DriverLibrary::DriverLibrary()
    : handle_(::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE), ::dlclose) {}

bool DriverLibrary::is_installed() const {
  if (!handle_) {
    return false;
  }
  // A real driver answers cuDriverGetVersion without cuInit, and the stub fails it.
  const auto get_version =
      reinterpret_cast<decltype(&cuDriverGetVersion)>(::dlsym(handle_.get(), "cuDriverGetVersion"));
  int version = 0;
  return get_version != nullptr && get_version(&version) != CUDA_ERROR_STUB_LIBRARY;
}

void* DriverLibrary::find(const char* name) const {
  void* function = ::dlsym(handle_.get(), name);
  if (function == nullptr) {
    throw Error(fmt::format("the NVIDIA driver is too old: it has no {}", name));
  }
  return function;
}

std::string DriverLibrary::release() const {
  // No driver call gives the release, but libcuda.so.1 links to a file such as libcuda.so.580.65.
  constexpr std::string_view prefix = "libcuda.so.";
  Dl_info symbol{};
  if (::dladdr(find("cuInit"), &symbol) == 0) {
    return {};
  }
  std::error_code ignored;
  const std::string file = std::filesystem::canonical(symbol.dli_fname, ignored).filename();
  const bool tells = file.starts_with(prefix) && !file.starts_with("libcuda.so.1.") &&
                     file.find('.', prefix.size()) != std::string::npos;
  return tells ? file.substr(prefix.size()) : "";
}

}  // namespace warpdiff::detail::device
