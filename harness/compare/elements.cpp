#include "harness/compare/elements.hpp"

#include <algorithm>
#include <stdexcept>

namespace warpdiff::detail {

std::uint64_t element_count(const Contents& contents, const Layout& element) {
  if (contents.size() == 0) {
    return 0;
  }
  if (element.size == 0 || contents.size() % element.size != 0) {
    throw std::invalid_argument("warpdiff: a memory is not a whole number of " + element.name);
  }
  return contents.size() / element.size;
}

std::vector<std::size_t> present_chunks(const Contents& contents) {
  std::vector<std::size_t> indices;
  for (const auto& [index, chunk] : contents.chunks()) {
    indices.push_back(index);
  }
  return indices;
}

std::vector<ElementRange> elements_in(const std::vector<std::size_t>& chunks,
                                      const Contents& contents, const Layout& element) {
  std::vector<ElementRange> ranges;
  std::uint64_t next = 0;
  for (const std::size_t chunk : chunks) {
    const std::size_t start = chunk * Contents::chunk_bytes;
    const std::uint64_t first = std::max(next, start / element.size);
    const std::uint64_t last = (start + contents.chunk_size(chunk) - 1) / element.size;
    if (first <= last) {
      ranges.push_back({first, last});
      next = last + 1;
    }
  }
  return ranges;
}

Elements::Elements(const Contents& contents, const Layout& element,
                   const std::vector<ElementRange>& ranges)
    : element_size_(element.size) {
  for (const ElementRange& range : ranges) {
    const std::size_t start = bytes_.size();
    for (std::uint64_t index = range.first; index <= range.last; ++index) {
      indices_.push_back(index);
    }
    bytes_.resize(indices_.size() * element_size_);
    contents.read(range.first * element_size_, std::span(bytes_).subspan(start));
  }
  const Bytes mask = value_mask(element);
  for (std::size_t byte = 0; byte < mask.size(); ++byte) {
    if (mask[byte] == UINT8_MAX) {
      continue;
    }
    for (std::size_t at = byte; at < bytes_.size(); at += element_size_) {
      bytes_[at] &= mask[byte];
    }
  }
}

}  // namespace warpdiff::detail
