#pragma once

#include <cstdint>

namespace warpdiff::detail::emu::arithmetic {

/// The first four are in the order of the processor's MXCSR register.
enum class Rounding : std::uint8_t {
  nearest,
  down,
  up,
  zero,
  /// To the nearest, and a tie away from zero. The processor has no such mode.
  away,
  /// As the processor rounds now. That is to nearest, except in an experiment that varies it.
  ambient,
};

inline constexpr unsigned mxcsr_rounding_shift = 13;

inline Rounding ambient_rounding() {
  return static_cast<Rounding>(__builtin_ia32_stmxcsr() >> mxcsr_rounding_shift & 3);
}

/// Sets the processor's rounding mode while it lives.
class RoundingScope {
 public:
  explicit RoundingScope(Rounding rounding) {
    if (rounding < Rounding::away) {
      const Rounding before = ambient_rounding();
      if (before != rounding) {
        to_restore_ = before;
        set(rounding);
      }
    }
  }
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope() {
    if (to_restore_ != Rounding::ambient) {
      set(to_restore_);
    }
  }

 private:
  /// The compiler moves no load or store across this, and so no arithmetic between them.
  static void set(Rounding rounding) {
    const unsigned control = (__builtin_ia32_stmxcsr() & ~(3U << mxcsr_rounding_shift)) |
                             static_cast<unsigned>(rounding) << mxcsr_rounding_shift;
    asm volatile("ldmxcsr %0" : : "m"(control) : "memory");
  }

  Rounding to_restore_ = Rounding::ambient;
};

}  // namespace warpdiff::detail::emu::arithmetic
