#include "core/model/image.hpp"

#include <algorithm>

namespace warpdiff::detail {

const Build* select_build(const Image& image, int gpu_architecture) {
  // Every build carries PTX, which the driver can compile for any later GPU.
  const Build* newest = nullptr;
  for (const Build& build : image.builds) {
    if (build.architecture <= gpu_architecture) {
      newest = &build;
    }
  }
  return newest;
}

const Cubin* select_cubin(const Build& build, int gpu_architecture) {
  const Cubin* best = nullptr;
  for (const Cubin& cubin : build.cubins) {
    const bool same_major = cubin.architecture / 10 == gpu_architecture / 10;
    const bool runs = same_major && cubin.architecture <= gpu_architecture;
    if (runs && (best == nullptr || cubin.architecture > best->architecture)) {
      best = &cubin;
    }
  }
  return best;
}

const Kernel* find_kernel(const Build& build, const std::string& name) {
  const auto found = std::ranges::find(build.kernels, name, &Kernel::name);
  return found == build.kernels.end() ? nullptr : &*found;
}

}  // namespace warpdiff::detail
