#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/model/image.hpp"

namespace warpdiff::detail {

/// By PTX symbol. Of a function that is not an entry, only the frame is known.
using ResourceTable = std::map<std::string, Resources, std::less<>>;

/// Reads what `ptxas -v` printed for one architecture.
ResourceTable parse_ptxas_log(const std::string& log);

}  // namespace warpdiff::detail
