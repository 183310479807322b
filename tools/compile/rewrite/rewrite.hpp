#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/model/image.hpp"
#include "tools/compile/rewrite/unit.hpp"

// Turns preprocessed CUDA into C++, with every token left on its line. The functions throw Error,
// with the place, for code that they cannot rewrite.

namespace warpdiff::detail {

struct ImageText {
  std::string text;
  std::vector<Subscript> subscripts;
};

/// `ptx_places` are asm_places() of the source as the GPU sees it.
ImageText rewrite_for_image(const Unit& unit, const std::set<std::string>& ptx_places,
                            BuildMode mode);

struct HostRewrite {
  /// The symbol of the embedded image.
  std::string image_symbol;
  std::set<std::string> ptx_places;
  /// From compare_branches().
  std::set<TokenIndex> device_only_bodies;
};

std::string rewrite_for_host(const Unit& unit, const HostRewrite& rewrite);

}  // namespace warpdiff::detail
