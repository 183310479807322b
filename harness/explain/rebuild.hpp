#pragma once

#include <string>
#include <string_view>

#include "core/model/image.hpp"

namespace warpdiff::detail::harness {

/// Compiles a variant of a build's GPU code with this machine's nvcc. That takes seconds, so the
/// result is cached for the process. Throws Error, whose message is a phrase for a finding.
const Build& rebuild(const Image& image, const Build& build, const Variant& variant,
                     int gpu_architecture);

/// Renames the file-private kernels and variables in `ptx` to their names in `original`. nvcc makes
/// those names from the source's path, and sometimes from its own process id.
std::string with_private_names_of(std::string_view original, std::string ptx);

}  // namespace warpdiff::detail::harness
