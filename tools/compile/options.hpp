#pragma once

// The one reader of nvcc's and g++'s options, for both the compile step and `warpdiff run`.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/image.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail::tools {

/// What a compiler option is for. This decides which pass or build step receives the option.
enum class OptionRole : std::uint8_t {
  /// An option that is not in warpdiff's table, or a word that is no option.
  unknown,
  preprocessor,
  standard,
  architecture,
  relocatable,
  /// -O and -g, which nvcc applies to host code only.
  host_code,
  /// -Xcompiler, whose value holds options for the host compiler.
  forwarded,
  linker,
  /// Steers nvcc itself, as -o and -ccbin do.
  driver,
  device_code,
  /// Like device_code, but also changes what ptxas makes of the same PTX.
  assembler,
};

/// A compiler option with its value, in a form that does not depend on how the two were spelt.
struct Option {
  /// The short name of a known option, or else the whole word.
  std::string name;
  std::string value;
  /// The one or two words as they were written.
  Arguments words;
  OptionRole role = OptionRole::unknown;

  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> names) const;
};

// As in CMake, an argument that starts with "SHELL:" holds several, which are split as by a shell.
std::vector<Option> parse_gcc_options(const Arguments& arguments);
std::vector<Option> parse_nvcc_options(const Arguments& arguments);
/// Splits the value of -Xcompiler or -Xlinker as nvcc does: at commas, and then as a shell would.
Arguments forwarded_words(std::string value);

bool has_nvcc_option(const Arguments& nvcc_options, std::string_view name);
/// The -D options for the macros that nvcc defines when it is given these options.
Arguments option_macros(const Arguments& nvcc_options);
/// The options that change what ptxas makes of the same PTX, as text for a kernel's code hash.
std::string ptxas_options(const Arguments& nvcc_options);
/// Other ways to build the GPU code, each of which undoes one effect of these options, such as
/// fused multiply-adds. The smallest change comes first.
std::vector<Variant> variants_of(const Arguments& nvcc_options);

}  // namespace warpdiff::detail::tools
