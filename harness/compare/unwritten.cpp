#include "harness/compare/unwritten.hpp"

#include <algorithm>

#include "core/findings/pictures.hpp"
#include "harness/compare/elements.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t listed_ranges = 4;

/// Ranges must come in rising order.
void add(Unwritten& unwritten, ElementRange range) {
  unwritten.count += range.last - range.first + 1;
  unwritten.map.mark(range.first, range.last);
  if (!unwritten.ranges.empty() && unwritten.ranges.back().last + 1 == range.first) {
    unwritten.ranges.back().last = range.last;
  } else if (unwritten.ranges.size() < listed_ranges) {
    unwritten.ranges.push_back(range);
  } else {
    unwritten.more_ranges = true;
  }
}

/// The layout with every bit-field widened to whole bytes, since definedness is kept by the byte.
Layout in_whole_bytes(Layout element) {
  for (Field& field : element.fields) {
    field.bits = UINT8_MAX;
  }
  return element;
}

bool is_all_zero(ByteView bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; });
}

}  // namespace

Unwritten find_unwritten(const Contents& defined, const Layout& element,
                         std::span<const std::size_t> shape) {
  const std::uint64_t total = element_count(defined, element);
  const Layout bytewise = in_whole_bytes(element);
  Unwritten unwritten{.map = CellMap(extent_of(total, shape))};
  if (is_all_zero(value_mask(bytewise))) {
    return unwritten;  // An empty struct has nothing to write.
  }

  std::uint64_t next = 0;
  const auto pass_absent_chunks = [&](std::uint64_t end) {
    if (defined.fill() == 0 && next < end) {
      add(unwritten, {next, end - 1});
    }
  };
  for (const ElementRange& range : elements_in(present_chunks(defined), defined, element)) {
    pass_absent_chunks(range.first);
    const Elements flags(defined, bytewise, {range});
    for (std::size_t position = 0; position < flags.size(); ++position) {
      if (is_all_zero(flags[position])) {
        add(unwritten, {flags.index(position), flags.index(position)});
      }
    }
    next = range.last + 1;
  }
  pass_absent_chunks(total);
  return unwritten;
}

}  // namespace warpdiff::detail
