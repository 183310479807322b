#pragma once

// Parses nvcc's and g++'s options, and sorts them by the build step that they are for. The compile
// step and `warpdiff run` both read their options here.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/image.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail::tools {

/// What a compiler option is for. This decides which pass or build step receives the option.
enum class OptionRole : std::uint8_t {
  /// An option that is not in warpdiff's table, or a word that is not an option.
  unknown,
  preprocessor,
  standard,
  architecture,
  relocatable,
  /// An option for the host compiler alone, such as -O or -g.
  host_code,
  /// -Xcompiler, whose value holds options for the host compiler.
  forwarded,
  linker,
  /// An option that steers nvcc itself, such as -o or -ccbin.
  driver,
  /// An option about files that warpdiff makes in its own way, such as -c or -MF.
  ignored,
  /// --options-file. The options that the file holds follow it.
  options_file,
  device_code,
  /// An option for device code that also changes the machine code that ptxas makes from given PTX.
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
};

// As in CMake, an argument that starts with "SHELL:" holds several, which are split as by a shell.
std::vector<Option> parse_gcc_options(const Arguments& arguments);
std::vector<Option> parse_nvcc_options(const Arguments& arguments);
/// nvcc takes lists for the preprocessor, as in `-DA=1,B=2`. This makes an option of each item.
std::vector<Option> with_lists_split(const std::vector<Option>& options);
/// Splits the value of -Xcompiler or -Xlinker as nvcc does: at commas, and then as a shell would.
Arguments forwarded_words(std::string value);

/// Options, sorted by the build step that they are for. Folders are absolute.
struct SortedOptions {
  /// Adds an option to the member that its role selects. An unknown option goes to nvcc.
  void add(const Option& option);

  std::string standard = "-std=c++17";
  /// An older standard that was asked for. It is used only if a source does not compile as C++17,
  /// which a source build needs.
  std::string older_standard;
  /// True if the options ask for relocatable device code, as -rdc=true does.
  bool relocatable = false;
  /// The options for all passes: -D, -U, -I, -isystem and -include, each joined to its value.
  Arguments preprocessor;
  Arguments nvcc;
  Arguments host;
  Arguments options_files;

  // Only `warpdiff run` reads the members below. In a CMake build, CMake decides these things.

  /// The values of -arch and -gencode.
  Arguments architectures;
  /// The value of -ccbin, or empty.
  std::string host_compiler;
  Arguments library_folders;
  /// Objects, archives, -l and the linker's options, in the order given.
  Arguments link_inputs;
};

/// Splits a comma-separated list, which nvcc accepts where g++ takes one value.
Arguments split_list(const std::string& list);

bool has_nvcc_option(const Arguments& nvcc_options, std::string_view name);
/// The -D options for the macros that nvcc defines when it is given these options.
Arguments option_macros(const Arguments& nvcc_options);
/// The options whose role is `assembler`, as text that goes into a kernel's code hash.
std::string ptxas_options(const Arguments& nvcc_options);
/// Other ways to build the GPU code, each of which undoes one effect of these options, such as
/// fused multiply-adds. The smallest change comes first.
std::vector<Variant> variants_of(const Arguments& nvcc_options);

}  // namespace warpdiff::detail::tools
