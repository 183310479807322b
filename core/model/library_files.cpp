#include "core/model/library_files.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>

namespace warpdiff::detail::inline core {

bool is_library_file(std::string_view path) {
  // The toolkit's headers may lie anywhere, and nvcc's generated files lie in a temporary folder.
  constexpr auto file_names = std::to_array<std::string_view>({"Kokkos_",
                                                               "cuda_runtime.h",
                                                               "cuda_device_runtime_api.h",
                                                               "cuda_fp16.",
                                                               "cuda_bf16.",
                                                               "cuda_fp8.",
                                                               "cuda_pipeline",
                                                               "cuda_awbarrier",
                                                               "cuda_surface_types.h",
                                                               "cooperative_groups.h",
                                                               "device_atomic_functions.h",
                                                               "sm_20_",
                                                               "sm_30_",
                                                               "sm_32_",
                                                               "sm_35_",
                                                               "sm_60_",
                                                               "sm_61_",
                                                               "vector_functions.h",
                                                               "vector_types.h",
                                                               "tmpxft_",
                                                               "nvcc_internal_"});
  constexpr auto folders = std::to_array<std::string_view>({"/usr/include/",
                                                            "/include/c++/",
                                                            "/lib/gcc/",
                                                            "/libsanitizer/",
                                                            "/include/warpdiff/",
                                                            "/emu/source/cuda/",
                                                            "/targets/x86_64-linux/include/",
                                                            "/include/crt/",
                                                            "/include/cccl/",
                                                            "/cuda/std/",
                                                            "/include/cuda/__",
                                                            "/include/cooperative_groups/",
                                                            "/include/thrust/",
                                                            "/thrust/thrust/",
                                                            "/include/cub/",
                                                            "/cub/cub/",
                                                            "/include/RAJA/",
                                                            "/include/camp/",
                                                            "/include/desul/",
                                                            "/tpls/mdspan/",
                                                            "/include/cutlass/",
                                                            "/include/cute/",
                                                            "/src/moderngpu/",
                                                            "/include/moderngpu/"});
  const std::filesystem::path normal = std::filesystem::path(path).lexically_normal();
  const std::string whole = "/" + normal.string();
  const std::string name = normal.filename();
  // Projects have their own include/cuda and curand_* files, but not libcu++'s or cuRAND's forms.
  if ((!normal.has_extension() && whole.ends_with("/include/cuda/" + name)) ||
      (name.starts_with("curand_") && name.ends_with(".h"))) {
    return true;
  }
  // A library's checkout also has examples, and those are their reader's own code.
  return !name.ends_with(".cu") &&
         (std::ranges::any_of(file_names, [&](auto start) { return name.starts_with(start); }) ||
          std::ranges::any_of(folders,
                              [&](auto folder) { return whole.find(folder) != whole.npos; }));
}

}  // namespace warpdiff::detail::inline core
