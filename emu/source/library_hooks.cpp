// Hooks for library functions: those that touch memory where no compiler hook sees it, and the
// maths functions. The compile step renames each call of one to warpdiff_hook_*.

#include <math.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "emu/engine/printf.hpp"
#include "emu/source/access.hpp"

namespace warpdiff::detail::emu {
namespace {

template <class T>
void store(CodeAddress site, T* destination, T value) {
  check_access(site, {address_of(destination), sizeof(T), Operation::write}, sizeof(T));
  *destination = value;
}

/// Calls a function that returns a second result through a pointer, and checks that store.
template <class Second, class Compute>
auto with_second_result(CodeAddress site, Second* destination, Compute compute) {
  Second second{};
  const auto first = compute(&second);
  store(site, destination, second);
  return first;
}

template <class Real>
void sine_and_cosine(CodeAddress site, Real angle, Real* sine, Real* cosine) {
  constexpr int ulps = 2;
  store(site, sine, off_by_ulps(std::sin(angle), ulps));
  store(site, cosine, off_by_ulps(std::cos(angle), ulps));
}

template <class Real>
Real multiply_add(Real x, Real y, Real z) {
  if (!running_block->worker().run.settings.math_error.splits_fma) {
    return std::fma(x, y, z);
  }
  const volatile Real product = x * y;
  return product + z;
}

void* copy(CodeAddress site, void* destination, const void* source, std::size_t size) {
  check_range(site, source, size, Operation::read);
  check_range(site, destination, size, Operation::write);
  return size == 0 ? destination : std::memmove(destination, source, size);
}

std::string_view checked_string(CodeAddress site, const char* text, std::size_t most) {
  std::size_t length = 0;
  for (; length < most; ++length) {
    check_range(site, text + length, 1, Operation::read);
    if (text[length] == '\0') {
      break;
    }
  }
  return {text, length};
}

class VariadicArguments final : public PrintfArguments {
 public:
  VariadicArguments(CodeAddress site, std::va_list& list) : site_(site), list_(list) {}

  std::uint64_t next_integer(std::size_t /*bytes*/) override {
    return va_arg(list_, std::uint64_t);
  }
  double next_double() override { return va_arg(list_, double); }
  std::string text_at(Address address, std::size_t most) override {
    return std::string(checked_string(site_, pointer_at<char>(address), most));
  }

 private:
  CodeAddress site_;
  std::va_list& list_;
};

}  // namespace

#define WARPDIFF_HEAP_HOOK(name)                                          \
  [[noreturn]] void warpdiff_hook_##name() {                              \
    fail(WARPDIFF_CALL_SITE(), fault::Unsupported{Feature::device_heap}); \
  }

#define WARPDIFF_MATH_HOOKS(Real, suffix)                                                     \
  void warpdiff_hook_sincos##suffix(Real angle, std::add_pointer_t<Real> sine,                \
                                    std::add_pointer_t<Real> cosine) {                        \
    sine_and_cosine(WARPDIFF_CALL_SITE(), angle, sine, cosine);                               \
  }                                                                                           \
  Real warpdiff_hook_fma##suffix(Real x, Real y, Real z) {                                    \
    return multiply_add(x, y, z);                                                             \
  }                                                                                           \
  Real warpdiff_hook_frexp##suffix(Real value, int* exponent) {                               \
    return with_second_result(WARPDIFF_CALL_SITE(), exponent,                                 \
                              [&](int* second) { return std::frexp(value, second); });        \
  }                                                                                           \
  Real warpdiff_hook_modf##suffix(Real value, std::add_pointer_t<Real> whole) {               \
    return with_second_result(WARPDIFF_CALL_SITE(), whole,                                    \
                              [&](auto* second) { return std::modf(value, second); });        \
  }                                                                                           \
  Real warpdiff_hook_remquo##suffix(Real left, Real right, int* quotient) {                   \
    return with_second_result(WARPDIFF_CALL_SITE(), quotient,                                 \
                              [&](int* second) { return std::remquo(left, right, second); }); \
  }

extern "C" {

WARPDIFF_MATH_HOOKS(float, f)
WARPDIFF_MATH_HOOKS(double, )

WARPDIFF_HEAP_HOOK(malloc)
WARPDIFF_HEAP_HOOK(free)
WARPDIFF_HEAP_HOOK(Znwm)
WARPDIFF_HEAP_HOOK(Znam)
WARPDIFF_HEAP_HOOK(ZdlPv)
WARPDIFF_HEAP_HOOK(ZdlPvm)
WARPDIFF_HEAP_HOOK(ZdaPv)
WARPDIFF_HEAP_HOOK(ZdaPvm)

void* warpdiff_hook_memcpy(void* destination, const void* source, std::size_t size) {
  return copy(WARPDIFF_CALL_SITE(), destination, source, size);
}

void* warpdiff_hook_memmove(void* destination, const void* source, std::size_t size) {
  return copy(WARPDIFF_CALL_SITE(), destination, source, size);
}

void* warpdiff_hook_memset(void* destination, int value, std::size_t size) {
  check_range(WARPDIFF_CALL_SITE(), destination, size, Operation::write);
  return size == 0 ? destination : std::memset(destination, value, size);
}

/// Returns the number of arguments, as CUDA's printf does.
int warpdiff_hook_printf(const char* format, ...) {  // NOLINT(cert-dcl50-cpp)
  if (format == nullptr) {
    return -1;
  }
  const CodeAddress site = WARPDIFF_CALL_SITE();
  std::va_list list;
  va_start(list, format);
  VariadicArguments arguments(site, list);
  Printed printed = format_printf(checked_string(site, format, std::string_view::npos), arguments);
  va_end(list);
  if (printed.refused) {
    fail(site, fault::Unsupported{*printed.refused});
  }
  const Block& block = *running_thread->block;
  block.worker().printed.add({block.id(), block.phase(), running_thread->rank},
                             std::move(printed.text));
  return printed.arguments;
}

[[noreturn]] void warpdiff_hook_assert_fail(const char* condition, const char* /*file*/,
                                            unsigned /*line*/, const char* /*function*/) {
  fail(WARPDIFF_CALL_SITE(), fault::Assertion{condition});
}

}  // extern "C"

// A GPU only approximates the remaining functions. Their hooks let a rerun inject a part of the
// error that CUDA documents for each.

namespace {

template <class Real>
Real with_error(Real value, int ulps, double absolute = 0) {
  const double fraction = nudge_of(value);
  if (fraction == 0 || !std::isfinite(value) || value == 0) {
    return value;
  }
  const Real magnitude = std::abs(value);
  const double ulp = std::nextafter(magnitude, std::numeric_limits<Real>::infinity()) - magnitude;
  return static_cast<Real>(value + fraction * (ulps * ulp + absolute));
}

/// Where the Bessel functions oscillate, CUDA documents an absolute error and not a relative one.
constexpr double float_bessel_error = 2.2e-6;
constexpr double double_bessel_error = 5e-12;
constexpr double bessel_oscillation = 8;

}  // namespace

#define WARPDIFF_UNARY_HOOKS(name, float_ulps, double_ulps) \
  float warpdiff_hook_##name##f(float x) {                  \
    return with_error(name##f(x), float_ulps);              \
  }                                                         \
  double warpdiff_hook_##name(double x) {                   \
    return with_error(name(x), double_ulps);                \
  }

#define WARPDIFF_BINARY_HOOKS(name, float_ulps, double_ulps) \
  float warpdiff_hook_##name##f(float x, float y) {          \
    return with_error(name##f(x, y), float_ulps);            \
  }                                                          \
  double warpdiff_hook_##name(double x, double y) {          \
    return with_error(name(x, y), double_ulps);              \
  }

#define WARPDIFF_BESSEL_HOOKS(name)                                                              \
  float warpdiff_hook_##name##f(float x) {                                                       \
    return with_error(name##f(x), 9, std::abs(x) < bessel_oscillation ? 0 : float_bessel_error); \
  }                                                                                              \
  double warpdiff_hook_##name(double x) {                                                        \
    return with_error(name(x), 7, std::abs(x) < bessel_oscillation ? 0 : double_bessel_error);   \
  }

extern "C" {

WARPDIFF_UNARY_HOOKS(acos, 2, 2)
WARPDIFF_UNARY_HOOKS(acosh, 4, 3)
WARPDIFF_UNARY_HOOKS(asin, 2, 2)
WARPDIFF_UNARY_HOOKS(asinh, 3, 3)
WARPDIFF_UNARY_HOOKS(atan, 2, 2)
WARPDIFF_UNARY_HOOKS(atanh, 3, 2)
WARPDIFF_UNARY_HOOKS(cbrt, 1, 1)
WARPDIFF_UNARY_HOOKS(cos, 2, 2)
WARPDIFF_UNARY_HOOKS(cosh, 2, 1)
WARPDIFF_UNARY_HOOKS(erf, 2, 2)
WARPDIFF_UNARY_HOOKS(erfc, 4, 5)
WARPDIFF_UNARY_HOOKS(exp, 2, 1)
WARPDIFF_UNARY_HOOKS(exp10, 2, 1)
WARPDIFF_UNARY_HOOKS(exp2, 2, 1)
WARPDIFF_UNARY_HOOKS(expm1, 1, 1)
WARPDIFF_UNARY_HOOKS(lgamma, 6, 4)  // NOLINT(concurrency-mt-unsafe): signgam is never read
WARPDIFF_UNARY_HOOKS(log, 1, 1)
WARPDIFF_UNARY_HOOKS(log10, 2, 1)
WARPDIFF_UNARY_HOOKS(log1p, 1, 1)
WARPDIFF_UNARY_HOOKS(log2, 1, 1)
WARPDIFF_UNARY_HOOKS(sin, 2, 2)
WARPDIFF_UNARY_HOOKS(sinh, 3, 2)
WARPDIFF_UNARY_HOOKS(tan, 4, 2)
WARPDIFF_UNARY_HOOKS(tanh, 2, 1)
WARPDIFF_UNARY_HOOKS(tgamma, 5, 10)

WARPDIFF_BINARY_HOOKS(atan2, 3, 2)
WARPDIFF_BINARY_HOOKS(hypot, 3, 2)
WARPDIFF_BINARY_HOOKS(pow, 4, 2)

WARPDIFF_BESSEL_HOOKS(j0)
WARPDIFF_BESSEL_HOOKS(j1)
WARPDIFF_BESSEL_HOOKS(y0)
WARPDIFF_BESSEL_HOOKS(y1)

}  // extern "C"

}  // namespace warpdiff::detail::emu

// Declared in cuda/runtime_calls.hpp.
namespace warpdiff::detail {

using namespace emu;

double nudge_of(double result) noexcept {
  if (running_thread == nullptr) {
    return 0;
  }
  FiberWorker& worker = running_block->worker();
  worker.behaviour.approximated = true;
  for (Observer* watcher : worker.watchers) {
    watcher->on_approximation(*running_thread);
  }
  const MathError& math_error = worker.run.settings.math_error;
  if (!math_error.seed) {
    return math_error.fraction;
  }
  // As on a GPU, the same call is off by the same amount every time.
  const std::uint64_t draw = mix(*math_error.seed, std::bit_cast<std::uint64_t>(result));
  return static_cast<double>(static_cast<std::int64_t>(draw)) * 0x1p-63;
}

float off_by_ulps(float result, int ulps) noexcept {
  return with_error(result, ulps);
}

double off_by_ulps(double result, int ulps) noexcept {
  return with_error(result, ulps);
}

}  // namespace warpdiff::detail
