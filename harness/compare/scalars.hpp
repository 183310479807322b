#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

// Reads scalars of any type, and gives the fixed limits on how far apart two floats may be.

namespace warpdiff::detail::harness {

/// Wide enough for any scalar, including __int128.
using ScalarBits = __uint128_t;

bool has_floats(const Layout& layout);
/// Whether the type is half or bfloat16.
bool is_narrow_float(Scalar scalar);
bool has_narrow_floats(const Layout& layout);

/// One scalar of one element.
class ScalarValue {
 public:
  /// `item` is the index within the field, if the field is an array.
  ScalarValue(const Field& field, std::size_t item, ByteView element);

  [[nodiscard]] ScalarBits bits() const { return bits_; }
  /// An integer that orders the values, and rises by 1 from each representable value to the next.
  /// Values that count as equal have the same rank: the two zeros, all NaNs, and all pointers to
  /// host memory.
  [[nodiscard]] ScalarBits rank() const;
  /// The value of a float. Do not call this for other scalars.
  [[nodiscard]] double number() const;
  /// Whether a float is neither NaN nor infinite.
  [[nodiscard]] bool is_finite() const { return std::isfinite(number()); }
  [[nodiscard]] bool is_filled_with(std::uint8_t byte) const;
  /// Whether every byte is poison_byte, with which unwritten memory is filled.
  [[nodiscard]] bool is_poison() const;
  /// Prints enough digits to tell any two values apart.
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] ScalarBits sign_bit() const;
  [[nodiscard]] std::string plain_text() const;

  const Field* field_;
  ScalarBits bits_ = 0;
};

/// How far apart two floats are.
inline double distance(ScalarValue left, ScalarValue right) {
  return std::abs(left.number() - right.number());
}

/// How many representable values apart two scalars are. For floats, this counts ULP.
inline ScalarBits rank_distance(ScalarValue left, ScalarValue right) {
  return std::max(left.rank(), right.rank()) - std::min(left.rank(), right.rank());
}

/// A limit of a few ULP, within which a difference needs no explanation.
double last_bits_tolerance(Scalar scalar, ScalarValue left, ScalarValue right);

/// The limit that ordinary rounding errors stay within. `scale` is the typical magnitude of the
/// values' field.
double coarse_tolerance(Scalar scalar, ScalarValue left, ScalarValue right, double scale);
/// The coarse tolerance as a fraction of the magnitude of the values.
double coarse_fraction(Scalar scalar);

}  // namespace warpdiff::detail::harness
