#pragma once

#include <map>
#include <string>

#include "core/model/image.hpp"

namespace warpdiff::detail::inline core {

/// The resources that ptxas gave each function of a cubin, by symbol. These are the numbers that
/// `ptxas -v` prints. A function is left out if the cubin does not say, or is damaged.
std::map<std::string, Resources> read_resources(const Cubin& cubin);

}  // namespace warpdiff::detail::inline core
