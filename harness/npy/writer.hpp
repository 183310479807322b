#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

/// A struct's elements become records with its members' names. Throws Error.
void write_npy(const std::string& path, const Layout& element,
               const std::vector<std::size_t>& shape, ByteView bytes);

}  // namespace warpdiff::detail
