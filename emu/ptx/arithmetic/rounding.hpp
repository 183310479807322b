#pragma once

#include <cstdint>

namespace warpdiff::detail::emu::arithmetic {

/// The first four are in the order of the processor's MXCSR register.
enum class Rounding : std::uint8_t {
  nearest,
  down,
  up,
  zero,
  /// As the processor rounds now. That is to nearest, except in an experiment that varies it.
  ambient,
};

inline constexpr unsigned mxcsr_rounding_shift = 13;

inline Rounding ambient_rounding() {
  return static_cast<Rounding>(__builtin_ia32_stmxcsr() >> mxcsr_rounding_shift & 3);
}

/// Sets how the processor rounds while it lives. With `flushes`, a result becomes zero if it is
/// below the least normal number after rounding to full precision, which is also the GPU's rule.
class RoundingScope {
 public:
  RoundingScope(Rounding rounding, bool flushes) {
    if (rounding == Rounding::ambient && !flushes) {
      return;
    }
    before_ = __builtin_ia32_stmxcsr();
    during_ = flushes ? before_ | flush_bit : before_;
    if (rounding != Rounding::ambient) {
      during_ &= ~(3U << mxcsr_rounding_shift);
      during_ |= static_cast<unsigned>(rounding) << mxcsr_rounding_shift;
    }
    load(during_);
  }
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope() { load(before_); }

 private:
  static constexpr unsigned flush_bit = 1U << 15;

  /// The compiler moves no load or store across this, and so no arithmetic between them.
  void load(unsigned control) const {
    if (during_ != before_) {
      asm volatile("ldmxcsr %0" : : "m"(control) : "memory");
    }
  }

  unsigned before_ = 0;
  unsigned during_ = 0;
};

}  // namespace warpdiff::detail::emu::arithmetic
