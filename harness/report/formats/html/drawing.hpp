#pragma once

#include <span>
#include <string>

#include "core/findings/cell_map.hpp"

namespace warpdiff::detail::html {

struct Layer {
  /// The class that gives it its colour.
  std::string name;
  CellMap map;
};

/// An SVG picture of layers that are of one size, at most `width` pixels across its cells.
/// `description` stands for it where it cannot be seen.
std::string draw(std::span<const Layer> layers, double width, const std::string& description);

}  // namespace warpdiff::detail::html
