#pragma once

#include <string>
#include <string_view>

namespace warpdiff::detail::ptx {

/// Makes each __managed__ variable a plain __device__ one. warpdiff itself keeps the host's copy in
/// step, so the GPU needs no managed memory.
inline std::string without_managed_memory(std::string module) {
  constexpr std::string_view attribute = ".attribute(.managed)";
  for (std::size_t at = module.find(attribute); at != std::string::npos;
       at = module.find(attribute, at)) {
    module.erase(at, attribute.size());
  }
  return module;
}

}  // namespace warpdiff::detail::ptx
