#pragma once

#include <random>

#include "core/model/contents.hpp"

namespace warpdiff::detail::device {

/// The bytes cut short, or with one of them changed.
inline Bytes mutate(Bytes bytes, std::mt19937& random) {
  const std::size_t place = random() % bytes.size();
  if (random() % 4 == 0) {
    bytes.resize(place);
  } else {
    bytes[place] ^= 1 + random() % 255;
  }
  return bytes;
}

}  // namespace warpdiff::detail::device
