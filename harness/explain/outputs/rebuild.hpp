#pragma once

#include <string>
#include <string_view>

#include "core/model/image.hpp"

namespace warpdiff::detail {

/// The GPU's side of a build, made again by this machine's nvcc as one of its variants says. That
/// takes seconds, so it is done once in a process. Throws Error, whose message is a phrase.
const Build& rebuild(const Image& image, const Build& build, const Variant& variant,
                     int gpu_architecture);

/// nvcc names private kernels and variables after the source's path, and at times after its own
/// process. This gives those in `ptx` the names that they have in `original`.
std::string with_private_names_of(std::string_view original, std::string ptx);

}  // namespace warpdiff::detail
