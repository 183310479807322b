// The library that `warpdiff exec` names in LD_AUDIT. The dynamic loader of each process shows it
// the name of every library that is about to be loaded, and it answers with warpdiff's stand-ins
// for CUDA's runtime and driver. Unlike LD_PRELOAD, that loads nothing more into a process that
// uses no CUDA. Unlike LD_LIBRARY_PATH, it also works against an RPATH, and for dlopen with a full
// path.
//
// The loader gives this library a C library of its own. To keep that cheap, it uses nothing else.

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string_view>

namespace warpdiff::detail::tools {
namespace {

constexpr std::string_view runtime_library = WARPDIFF_CUDART_NAME;
constexpr std::string_view driver_library = "libcuda.so.1";

/// These programs run none of the user's kernels, and need the real driver.
constexpr auto exempt_programs =
    std::to_array<std::string_view>({"warpdiff-worker", "nvidia-smi", "__nvcc_device_query"});

/// The file name of the library that stands in for another, or an empty view.
std::string_view stand_in_for(std::string_view path) {
  const std::string_view name = {path.begin() + (path.rfind('/') + 1), path.end()};
  if (name.starts_with("libcuda.so")) {
    return driver_library;
  }
  for (const std::string_view library : {WARPDIFF_CUBLAS_NAME, "libcurand.so.10"}) {
    if (name == library) {
      return library;
    }
  }
  // A Python wheel may carry the runtime under a name such as libcudart-1a2b3c4d.so.13.0.88.
  const std::string_view version = {runtime_library.begin() + runtime_library.find('.'),
                                    runtime_library.end()};
  const bool is_runtime = name.starts_with("libcudart.") || name.starts_with("libcudart-");
  const bool has_same_version =
      name.ends_with(".so") || name.find(version) != std::string_view::npos;
  return is_runtime && has_same_version ? runtime_library : std::string_view();
}

/// The path of a file in this library's folder. It is valid until the next call.
char* path_beside(std::string_view name) {
  static std::array<char, PATH_MAX> path;
  Dl_info own{};
  dladdr(&path, &own);
  const auto folder_length = static_cast<int>(std::strrchr(own.dli_fname, '/') - own.dli_fname);
  static_cast<void>(std::snprintf(path.data(), path.size(), "%.*s/%.*s", folder_length,
                                  own.dli_fname, static_cast<int>(name.size()), name.data()));
  return path.data();
}

}  // namespace

// rtld-audit(7) describes these two functions. The loader makes one call at a time.
extern "C" {

unsigned la_version(unsigned version) {
  const std::string_view program = program_invocation_short_name;
  return std::ranges::count(exempt_programs, program) != 0 ? 0 : version;
}

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned flag) {
  const std::string_view stand_in = flag == LA_SER_ORIG ? stand_in_for(name) : std::string_view();
  return stand_in.empty() ? const_cast<char*>(name) : path_beside(stand_in);
}

}  // extern "C"

}  // namespace warpdiff::detail::tools
