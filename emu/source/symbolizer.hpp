#pragma once

#include <string>
#include <vector>

#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail {

struct Frame {
  std::string file;
  int line = 0;
  int column = 0;
  std::string function;

  bool operator==(const Frame&) const = default;
};

/// The source place of an address, then the inlined calls that led there. Empty if it is unknown.
std::vector<Frame> frames_at(const LoadedImage& image, CodeAddress site);
/// The same for a return address, as linked, in an ELF file that stays open for good.
std::vector<Frame> frames_in(int descriptor, std::uint64_t linked_site);

}  // namespace warpdiff::detail
