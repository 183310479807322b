#pragma once

// Device code's printf, for any executor.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "emu/engine/events.hpp"

namespace warpdiff::detail::emu {

/// The arguments after the format, in order.
class PrintfArguments {
 public:
  virtual ~PrintfArguments() = default;

  /// An integer or pointer of 4 or 8 bytes.
  virtual std::uint64_t next_integer(std::size_t bytes) = 0;
  virtual double next_double() = 0;
  /// Reads at most `most` characters of a string, and checks those reads.
  virtual std::string text_at(Address address, std::size_t most) = 0;
};

struct Printed {
  std::string text;
  /// How many arguments the format took, which is what CUDA's printf returns.
  int arguments = 0;
  /// What the format has that the emulator will not run, if anything.
  std::optional<Feature> refused;
};

Printed format_printf(std::string_view format, PrintfArguments& arguments);

}  // namespace warpdiff::detail::emu
