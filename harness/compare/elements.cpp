#include "harness/compare/elements.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <stdexcept>

#include "core/findings/pictures.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The median magnitude of a stream of numbers. It is exact for a short stream. A long stream is
/// sampled uniformly, with the same sample in every run.
class Median {
 public:
  void add(double number) {
    const double value = std::abs(number);
    ++seen_;
    if (sample_.size() < capacity) {
      sample_.push_back(value);
    } else if (const std::uint64_t slot = (random_() >> 16) % seen_; slot < capacity) {
      sample_[slot] = value;
    }
  }

  /// Picks the smaller of two middle values, which gives the tighter tolerance.
  double value() {
    if (sample_.empty()) {
      return 0;
    }
    const auto middle = sample_.begin() + (std::ssize(sample_) - 1) / 2;
    std::ranges::nth_element(sample_, middle);
    return *middle;
  }

 private:
  static constexpr std::size_t capacity = std::size_t{1} << 16;

  std::vector<double> sample_;
  std::uint64_t seen_ = 0;
  /// Knuth's 64-bit generator. Its low bits are weak, so add() drops them.
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005U, 1442695040888963407U, 0>
      random_{0};
};

/// Calls `visit` with the field's index and the value of each float that is finite, not zero and
/// not poison.
void for_each_number(const Contents& contents, const Layout& element, auto visit) {
  if (!has_floats(element)) {
    return;
  }
  for (const ElementRange& range : elements_in(present_chunks(contents), contents, element)) {
    for_each_row(std::array{window_of(contents, element, range)}, element,
                 [&](const ScalarRow& row) {
                   const double number = is_float(row.field().scalar) ? row[0].number() : 0;
                   if (std::isfinite(number) && number != 0 && !row[0].is_poison()) {
                     visit(row.field_index(element), number);
                   }
                 });
  }
}

constexpr std::size_t listed_ranges = 4;

/// Ranges must be added in rising order.
void add_range(Unwritten& unwritten, ElementRange range) {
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

std::vector<double> field_scales(const Contents& contents, const Layout& element) {
  std::vector<Median> medians(element.fields.size());
  for_each_number(contents, element,
                  [&](std::size_t field, double number) { medians[field].add(number); });
  std::vector<double> scales(medians.size());
  std::ranges::transform(medians, scales.begin(), &Median::value);
  return scales;
}

std::vector<double> field_peaks(const Contents& contents, const Layout& element) {
  std::vector<double> peaks(element.fields.size());
  for_each_number(contents, element, [&](std::size_t field, double number) {
    peaks[field] = std::max(peaks[field], std::abs(number));
  });
  return peaks;
}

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
      add_range(unwritten, {next, end - 1});
    }
  };
  for (const ElementRange& range : elements_in(present_chunks(defined), defined, element)) {
    pass_absent_chunks(range.first);
    const Elements flags(defined, bytewise, {range});
    for (std::size_t position = 0; position < flags.size(); ++position) {
      if (is_all_zero(flags[position])) {
        add_range(unwritten, {flags.index(position), flags.index(position)});
      }
    }
    next = range.last + 1;
  }
  pass_absent_chunks(total);
  return unwritten;
}

}  // namespace warpdiff::detail::harness
