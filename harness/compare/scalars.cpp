#include "harness/compare/scalars.hpp"

#include <fmt/format.h>
#include <bit>
#include <climits>
#include <cstring>
#include <limits>

#include "core/model/address_space.hpp"

namespace warpdiff::detail::harness {
namespace {

constexpr ScalarBits highest_rank = ~ScalarBits{0};

double half_to_double(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1f;
  const int fraction = bits & 0x3ff;
  double magnitude = 0;
  if (exponent == 0x1f) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity()
                              : std::numeric_limits<double>::quiet_NaN();
  } else if (exponent == 0) {
    magnitude = std::ldexp(fraction, -24);
  } else {
    magnitude = std::ldexp(fraction + 0x400, exponent - 25);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// What the tolerances need to know of a floating-point type.
struct Precision {
  double epsilon;
  double smallest_normal;
  /// The two tolerances, in multiples of `epsilon`. Rounding errors add up as a random walk, so 256
  /// covers sums of many thousands of terms.
  double last_bits = 4;
  double coarse = 256;
};

Precision precision_of(Scalar scalar) {
  switch (scalar) {
    // 16-bit results are mostly computed in float and rounded once, and have no digits to spare.
    case Scalar::float16:
      return {0x1p-10, 0x1p-14, 2, 4};
    case Scalar::bfloat16:
      return {0x1p-7, 0x1p-126, 2, 2};
    case Scalar::float32:
      return {std::numeric_limits<float>::epsilon(), std::numeric_limits<float>::min()};
    default:
      return {std::numeric_limits<double>::epsilon(), std::numeric_limits<double>::min()};
  }
}

/// The larger of the two magnitudes, but at least the smallest normal number, since subnormals are
/// no closer together than the smallest normal numbers.
double magnitude_of(Scalar scalar, ScalarValue left, ScalarValue right) {
  return std::max(
      {std::abs(left.number()), std::abs(right.number()), precision_of(scalar).smallest_normal});
}

}  // namespace

bool has_floats(const Layout& layout) {
  return std::ranges::any_of(layout.fields, is_float, &Field::scalar);
}

bool is_narrow_float(Scalar scalar) {
  return scalar == Scalar::float16 || scalar == Scalar::bfloat16;
}

bool has_narrow_floats(const Layout& layout) {
  return std::ranges::any_of(layout.fields, is_narrow_float, &Field::scalar);
}

ScalarValue::ScalarValue(const Field& field, std::size_t item, ByteView element) : field_(&field) {
  static_assert(std::endian::native == std::endian::little);
  std::memcpy(&bits_, &element[field.offset + item * field.size],
              std::min(field.size, sizeof bits_));
  if (field.scalar == Scalar::opaque) {
    bits_ &= field.bits;
  }
}

ScalarBits ScalarValue::sign_bit() const {
  return ScalarBits{1} << (field_->size * CHAR_BIT - 1);
}

ScalarBits ScalarValue::rank() const {
  if (is_float(field_->scalar)) {
    if (std::isnan(number())) {
      return highest_rank;
    }
    const ScalarBits magnitude = bits_ & ~sign_bit();
    return bits_ == magnitude ? sign_bit() + magnitude : sign_bit() - magnitude;
  }
  if (field_->scalar == Scalar::signed_integer) {
    return bits_ ^ sign_bit();
  }
  // Host addresses vary between the run that made a recording and the one that replays it.
  const bool is_host_pointer = field_->scalar == Scalar::pointer && bits_ != 0 && !is_poison() &&
                               !address_space::contains(static_cast<Address>(bits_));
  return is_host_pointer ? highest_rank : bits_;
}

double ScalarValue::number() const {
  switch (field_->scalar) {
    case Scalar::float16:
      return half_to_double(static_cast<std::uint16_t>(bits_));
    case Scalar::bfloat16:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits_) << 16);
    case Scalar::float32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits_));
    default:
      return std::bit_cast<double>(static_cast<std::uint64_t>(bits_));
  }
}

bool ScalarValue::is_filled_with(std::uint8_t byte) const {
  constexpr ScalarBits one_in_each_byte = highest_rank / UINT8_MAX;
  const ScalarBits used = field_->scalar == Scalar::opaque ? field_->bits : sign_bit() * 2 - 1;
  return bits_ == (one_in_each_byte * byte & used);
}

bool ScalarValue::is_poison() const {
  return is_filled_with(poison_byte);
}

std::string ScalarValue::plain_text() const {
  if (is_float(field_->scalar) && std::isnan(number())) {
    return "NaN";
  }
  switch (field_->scalar) {
    case Scalar::signed_integer:
      return fmt::format("{}", static_cast<__int128_t>(rank() - sign_bit()));
    case Scalar::unsigned_integer:
      return fmt::format("{}", bits_);
    case Scalar::float16:
      return fmt::format("{:.5g}", number());
    case Scalar::bfloat16:
      return fmt::format("{:.4g}", number());
    case Scalar::float32:
      return fmt::format("{}", static_cast<float>(number()));
    case Scalar::float64:
      return fmt::format("{}", number());
    case Scalar::pointer:
      return bits_ == 0 ? "null" : fmt::format("{:#x}", bits_);
    case Scalar::opaque:
      break;
  }
  return fmt::format("{:#04x}", bits_);
}

std::string ScalarValue::text() const {
  if (!is_poison()) {
    return plain_text();
  }
  // A kernel may compute a one- or two-byte value that equals the poison by chance.
  return plain_text() + (field_->size > 2 ? " (unwritten)" : " (perhaps unwritten)");
}

double last_bits_tolerance(Scalar scalar, ScalarValue left, ScalarValue right) {
  return precision_of(scalar).last_bits * precision_of(scalar).epsilon *
         magnitude_of(scalar, left, right);
}

double coarse_fraction(Scalar scalar) {
  return precision_of(scalar).coarse * precision_of(scalar).epsilon;
}

// Where terms cancel, the error is in proportion to the terms and not to the result. The terms are
// not known here, so `scale` stands in for their size.
double coarse_tolerance(Scalar scalar, ScalarValue left, ScalarValue right, double scale) {
  const double fraction = coarse_fraction(scalar);
  const double own = fraction * magnitude_of(scalar, left, right);
  // An unwritten value gets no allowance for scale, which could hide a missing store.
  return left.is_poison() || right.is_poison() ? own : own + fraction * scale;
}

}  // namespace warpdiff::detail::harness
