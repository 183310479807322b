#include "harness/explain/outputs/reference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include <warpdiff/error.hpp>

#include "harness/compare/scalars.hpp"

namespace warpdiff::detail {
namespace {

/// Rounded to the buffer's type, a number that is too large would equal the infinity that the
/// kernel overflowed to. True if that was so.
bool keep_finite(std::span<std::uint8_t> bytes, const Field& field, double number) {
  const ScalarValue value(field, 0, bytes);
  if (!std::isfinite(number) || std::isfinite(value.number())) {
    return false;
  }
  const ScalarBits largest = value.bits() - 1;
  std::memcpy(bytes.data(), &largest, field.size);
  return true;
}

}  // namespace

Expected expected_of(const Region& buffer, const RegionUse& use, const Contents& result,
                     const Contents& defined) {
  const Layout& element = buffer.element;
  const std::size_t count = result.size() / element.size;
  ReferenceValues values = (*use.reference)();
  if (values.bytes.size() != result.size()) {
    throw Error(fmt::format("warpdiff: the reference gave {} values for `{}`, whose size is {}",
                            values.bytes.size() / element.size, buffer.name, count));
  }
  const bool has_numbers = !values.numbers.empty() && element.fields.size() == 1 &&
                           is_float(element.fields.front().scalar);
  Expected expected{Contents(result.size(), result.fill())};
  Bytes flags(element.size);
  for (std::size_t index = 0; index < count; ++index) {
    const std::span own = std::span(values.bytes).subspan(index * element.size, element.size);
    defined.read(index * element.size, flags);
    if (use.partial && std::ranges::count(flags, 1) == 0) {
      result.read(index * element.size, own);
    } else if (has_numbers && keep_finite(own, element.fields.front(), values.numbers[index]) &&
               !expected.overflow) {
      expected.overflow =
          fmt::format("the reference's own value for {}[{}], {:g}, is too large for its type",
                      buffer.name, index, values.numbers[index]);
    }
  }
  expected.bytes.write(0, values.bytes);
  return expected;
}

}  // namespace warpdiff::detail
