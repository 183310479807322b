#pragma once

#include <cstddef>
#include <string>

#include "core/model/contents.hpp"
#include "core/model/layout.hpp"

namespace warpdiff::detail {

/// Wide enough for any scalar, __int128 included.
using ScalarBits = __uint128_t;

/// What the standard rule needs to know of a floating-point type.
struct FloatLimits {
  double epsilon = 0;
  double smallest_normal = 0;
};

FloatLimits float_limits(Scalar scalar);
bool has_floats(const Layout& layout);
/// A half or a bfloat16.
bool is_narrow_float(Scalar scalar);
bool has_narrow_floats(const Layout& layout);

/// One scalar of one element.
class ScalarValue {
 public:
  /// `item` counts within the field's array.
  ScalarValue(const Field& field, std::size_t item, ByteView element);

  [[nodiscard]] ScalarBits bits() const { return bits_; }
  /// Rises with the value, by 1 for each representable one. Values that count as the same have the
  /// same rank: the two zeros, all NaNs, and all pointers to host memory.
  [[nodiscard]] ScalarBits rank() const;
  /// For a floating-point field only.
  [[nodiscard]] double number() const;
  [[nodiscard]] bool is_poison() const;
  /// Different values give different text.
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] ScalarBits sign_bit() const;
  [[nodiscard]] std::string plain_text() const;

  const Field* field_;
  ScalarBits bits_ = 0;
};

}  // namespace warpdiff::detail
