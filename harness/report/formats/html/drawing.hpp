#pragma once

#include <span>
#include <string>

#include "core/findings/cell_map.hpp"

namespace warpdiff::detail::harness::html {

struct Layer {
  /// The CSS class that gives the layer its colour.
  std::string name;
  CellMap map;
};

/// An SVG picture of layers that all have the same size. The cells take at most `width` pixels
/// across. `description` is the text for screen readers.
std::string draw(std::span<const Layer> layers, double width, const std::string& description);

}  // namespace warpdiff::detail::harness::html
