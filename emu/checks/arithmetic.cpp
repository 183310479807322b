// Operations whose result C++ leaves undefined, and on which the CPU and the GPU often disagree.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

using Form = UndefinedArithmetic::Form;

std::string name_of(IntegerType type) {
  return fmt::format("{} {}-bit integer", type.is_signed ? "a signed" : "an unsigned", type.bits);
}

std::string text_of(IntegerType type, std::int64_t value) {
  return type.is_signed ? std::to_string(value) : std::to_string(static_cast<std::uint64_t>(value));
}

/// NaN gives the top bit of 32 or 64, but 0 from a float to 32.
std::string nan_on_gpu(IntegerType type) {
  if (type.bits < 32) {
    return "0";
  }
  const std::uint64_t top_bit = std::uint64_t{1} << (type.bits > 32 ? 63 : 31);
  const std::string text = text_of(type, type.truncate(top_bit));
  return type.bits > 32 ? text : fmt::format("0 from a float, or {} from a double", text);
}

/// The GPU converts to 32 or 64 bits, and saturates there.
std::string converted_on_gpu(IntegerType type, double value) {
  if (std::isnan(value)) {
    return nan_on_gpu(type);
  }
  const int bits = type.bits > 32 ? 64 : 32;
  const int value_bits = type.is_signed ? bits - 1 : bits;
  const std::uint64_t most = ~std::uint64_t{0} >> (64 - value_bits);
  std::uint64_t result = type.is_signed ? ~most : 0;
  if (value >= std::ldexp(1.0, value_bits)) {
    result = most;
  } else if (value > (type.is_signed ? -std::ldexp(1.0, value_bits) : 0)) {
    result = static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  }
  return text_of(type, type.truncate(result));
}

/// x86-64 gives its most negative integer for whatever does not fit.
std::string converted_on_cpu(IntegerType type, double value) {
  const bool wide = type.bits > 32 || (type.bits == 32 && !type.is_signed);
  const int value_bits = wide ? 63 : 31;
  std::uint64_t result = ~std::uint64_t{0} << value_bits;
  if (std::abs(value) < std::ldexp(1.0, value_bits)) {
    result = static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  } else if (value > 0 && type.bits >= 64 && !type.is_signed) {
    result = 0;
  }
  return text_of(type, type.truncate(result));
}

Diagnostic conversion_finding(const UndefinedArithmetic& operation) {
  return {.fact = fmt::format("{} is converted to {}, which cannot hold it", operation.value,
                              name_of(operation.type)),
          .details = {fmt::format("the CPU computes {}; the GPU computes {}",
                                  converted_on_cpu(operation.type, operation.value),
                                  converted_on_gpu(operation.type, operation.value))},
          .help = "clamp the value and test for NaN first, or use __float2int_rz, which saturates"};
}

/// The GPU reads 32 bits of the count, as an unsigned number.
std::string shifted_on_gpu(const UndefinedArithmetic& operation) {
  const auto count = static_cast<std::uint32_t>(operation.right);
  if (count < static_cast<std::uint32_t>(operation.type.bits)) {
    return fmt::format("shifts by {}", count);
  }
  const bool negative = operation.type.is_signed && operation.left < 0;
  return fmt::format("shifts every bit out, and computes {}",
                     negative ? "0 to the left or -1 to the right" : "0");
}

Diagnostic shift_finding(const UndefinedArithmetic& operation) {
  return {.fact = fmt::format("{}, {}, is shifted by {}", text_of(operation.type, operation.left),
                              name_of(operation.type), operation.right),
          .details = {fmt::format("the CPU shifts by {}; the GPU {}",
                                  operation.right & (operation.type.bits - 1),
                                  shifted_on_gpu(operation))},
          .help = "keep the count below the type's width, or shift a wider type"};
}

/// The GPU sets every bit, but divides in 32 bits where the operands fit.
std::string quotient_on_gpu(const UndefinedArithmetic& operation) {
  const bool fits_32_bits = static_cast<std::uint64_t>(operation.left) >> 32 == 0;
  const std::uint64_t all_bits = ~std::uint64_t{0} >> (fits_32_bits ? 32 : 0);
  return text_of(operation.type, operation.type.truncate(all_bits));
}

Diagnostic division_finding(const UndefinedArithmetic& operation) {
  const std::string left = text_of(operation.type, operation.left);
  if (operation.right != 0) {
    return {.fact = fmt::format("{} divided by -1 does not fit {}", left, name_of(operation.type)),
            .details = {fmt::format(
                "the CPU traps; the GPU computes the quotient {} and the remainder 0", left)},
            .help = "divide in a wider type"};
  }
  return {.fact = fmt::format("the integer {} is divided by zero", left),
          .details = {fmt::format(
              "the CPU traps; the GPU computes the quotient {0}, and as the remainder {0} or {1}",
              quotient_on_gpu(operation), left)},
          .help = "test the divisor first"};
}

Diagnostic overflow_finding(const UndefinedArithmetic& operation) {
  return {.fact = fmt::format("{} {} {} overflows {}", operation.left, operation.symbol,
                              operation.right, name_of(operation.type)),
          .details =
              {"both sides usually wrap round, but an optimiser may assume that it never happens"},
          .help = "use an unsigned type if it is meant to wrap, else a wider one"};
}

Diagnostic finding_for(const UndefinedArithmetic& operation) {
  switch (operation.form) {
    case Form::float_conversion:
      return conversion_finding(operation);
    case Form::shift:
      return shift_finding(operation);
    case Form::division:
      return division_finding(operation);
    default:
      return overflow_finding(operation);
  }
}

class ArithmeticCheck final : public Observer {
 public:
  explicit ArithmeticCheck(FindingCollector& collector) : collector_(collector) {}

  void on_arithmetic(const Thread& thread, CodeAddress site,
                     const UndefinedArithmetic& operation) override {
    const FindingCollector::Key key{
        .kind = Kind::undefined_arithmetic,
        .topic = static_cast<int>(operation.form),
        .sites = {site},
        .severity = operation.form == Form::overflow ? Severity::warning : Severity::error};
    collector_.add(key, thread, [&] {
      return Draft{finding_for(operation), {raw_access(thread, site)}};
    });
  }

 private:
  FindingCollector& collector_;
};

}  // namespace

std::unique_ptr<Observer> check_arithmetic(FindingCollector& collector) {
  return std::make_unique<ArithmeticCheck>(collector);
}

}  // namespace warpdiff::detail
