#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"
#include "harness/compare/elements.hpp"
#include "harness/compare/scalars.hpp"

namespace warpdiff::detail {

/// One scalar of a memory, as several results have it.
class ScalarRow {
 public:
  /// `windows` hold the same elements of each result, and the scalar's starts at `start`.
  ScalarRow(const Field& field, std::size_t item, std::span<const Bytes> windows, std::size_t start)
      : field_(field), item_(item), windows_(windows), start_(start) {}

  [[nodiscard]] const Field& field() const { return field_; }
  [[nodiscard]] ScalarValue operator[](std::size_t result) const {
    return {field_, item_, ByteView(windows_[result]).subspan(start_)};
  }

  /// Writes one result's value into another window of the same elements.
  void copy(std::size_t result, Bytes& window) const {
    const std::size_t offset = start_ + field_.offset + item_ * field_.size;
    for (std::size_t byte = offset; byte < offset + field_.size; ++byte) {
      window[byte] = static_cast<std::uint8_t>((window[byte] & ~field_.bits) |
                                               (windows_[result][byte] & field_.bits));
    }
  }

 private:
  const Field& field_;
  std::size_t item_;
  std::span<const Bytes> windows_;
  std::size_t start_;
};

/// The bytes of some elements, padding and all.
inline Bytes window_of(const Contents& contents, const Layout& element, ElementRange range) {
  Bytes bytes((range.last - range.first + 1) * element.size);
  contents.read(range.first * element.size, bytes);
  return bytes;
}

/// Calls `visit` with the row of each scalar in the windows.
template <class Visit>
void for_each_row(std::span<const Bytes> windows, const Layout& element, Visit visit) {
  for (std::size_t start = 0; start < windows.front().size(); start += element.size) {
    for (const Field& field : element.fields) {
      for (std::size_t item = 0; item < field.count; ++item) {
        visit(ScalarRow(field, item, windows, start));
      }
    }
  }
}

}  // namespace warpdiff::detail
