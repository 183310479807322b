#include "tools/compile/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <sstream>

#include "core/os/files.hpp"

namespace warpdiff::detail::tools {
namespace {

enum class Value : std::uint8_t {
  none,
  /// The value follows `=`, or is the next word.
  separate,
  /// The value may be separate, or may directly follow the short name, as in -DNAME.
  attached,
};

struct Spelling {
  std::string_view name;
  std::string_view long_name;
  Value value;
  OptionRole role = OptionRole::device_code;
};

constexpr std::array gcc_spellings = {
    Spelling{"-D", "--define-macro", Value::attached, OptionRole::preprocessor},
    Spelling{"-U", "--undefine-macro", Value::attached, OptionRole::preprocessor},
    Spelling{"-I", "--include-directory", Value::attached, OptionRole::preprocessor},
    Spelling{"-isystem", "-isystem", Value::attached, OptionRole::preprocessor},
    Spelling{"-include", "--include", Value::separate, OptionRole::preprocessor},
    Spelling{"-std", "--std", Value::separate, OptionRole::standard},
    Spelling{"-MD", "-MMD", Value::none, OptionRole::ignored},
    Spelling{"-MP", "-MP", Value::none, OptionRole::ignored},
    Spelling{"-MF", "-MF", Value::attached, OptionRole::ignored},
    Spelling{"-MT", "-MT", Value::attached, OptionRole::ignored},
    Spelling{"-MQ", "-MQ", Value::attached, OptionRole::ignored},
};

constexpr std::array nvcc_spellings = {
    Spelling{"-D", "--define-macro", Value::attached, OptionRole::preprocessor},
    Spelling{"-U", "--undefine-macro", Value::attached, OptionRole::preprocessor},
    Spelling{"-I", "--include-path", Value::attached, OptionRole::preprocessor},
    Spelling{"-isystem", "--system-include", Value::attached, OptionRole::preprocessor},
    Spelling{"-std", "--std", Value::separate, OptionRole::standard},
    Spelling{"-default-stream", "--default-stream", Value::separate, OptionRole::preprocessor},
    Spelling{"-arch", "--gpu-architecture", Value::separate, OptionRole::architecture},
    Spelling{"-code", "--gpu-code", Value::separate, OptionRole::architecture},
    Spelling{"-gencode", "--generate-code", Value::separate, OptionRole::architecture},
    Spelling{"-rdc", "--relocatable-device-code", Value::separate, OptionRole::relocatable},
    Spelling{"-dc", "--device-c", Value::none, OptionRole::relocatable},
    Spelling{"-dlto", "--dlink-time-opt", Value::none, OptionRole::relocatable},
    Spelling{"-Xcompiler", "--compiler-options", Value::separate, OptionRole::forwarded},
    Spelling{"-Xptxas", "--ptxas-options", Value::separate, OptionRole::assembler},
    Spelling{"-maxrregcount", "--maxrregcount", Value::separate, OptionRole::assembler},
    Spelling{"-fmad", "--fmad", Value::separate, OptionRole::assembler},
    Spelling{"-ftz", "--ftz", Value::separate},
    Spelling{"-prec-div", "--prec-div", Value::separate},
    Spelling{"-prec-sqrt", "--prec-sqrt", Value::separate},
    Spelling{"-dopt", "--dopt", Value::separate, OptionRole::assembler},
    Spelling{"-G", "--device-debug", Value::none, OptionRole::assembler},
    Spelling{"-use_fast_math", "--use_fast_math", Value::none, OptionRole::assembler},
    Spelling{"-expt-relaxed-constexpr", "--expt-relaxed-constexpr", Value::none},
    Spelling{"-expt-extended-lambda", "--expt-extended-lambda", Value::none},
    Spelling{"-extended-lambda", "--extended-lambda", Value::none},
    Spelling{"-Xcudafe", "--cudafe-options", Value::separate},
    Spelling{"-include", "--pre-include", Value::separate, OptionRole::preprocessor},
    Spelling{"-o", "--output-file", Value::separate, OptionRole::driver},
    Spelling{"-O", "--optimize", Value::attached, OptionRole::host_code},
    Spelling{"-g", "--debug", Value::none, OptionRole::host_code},
    Spelling{"-x", "--x", Value::separate, OptionRole::driver},
    Spelling{"-Xlinker", "--linker-options", Value::separate, OptionRole::linker},
    Spelling{"-ccbin", "--compiler-bindir", Value::separate, OptionRole::driver},
    Spelling{"-cudart", "--cudart", Value::separate, OptionRole::driver},
    Spelling{"-L", "--library-path", Value::attached, OptionRole::linker},
    Spelling{"-lineinfo", "--generate-line-info", Value::none},
    Spelling{"-link", "--link", Value::none, OptionRole::driver},
    Spelling{"-run", "--run", Value::none, OptionRole::driver},
    Spelling{"-lib", "--lib", Value::none},
    Spelling{"-ldir", "--libdevice-directory", Value::separate},
    Spelling{"-lto", "--lto", Value::none},
    Spelling{"-optf", "--options-file", Value::separate, OptionRole::options_file},
    Spelling{"-c", "--compile", Value::none, OptionRole::ignored},
    Spelling{"-odir", "--output-directory", Value::separate, OptionRole::ignored},
    Spelling{"-keep", "--keep", Value::none, OptionRole::ignored},
    Spelling{"-keep-dir", "--keep-dir", Value::separate, OptionRole::ignored},
    Spelling{"-save-temps", "--save-temps", Value::none, OptionRole::ignored},
    Spelling{"-M", "--generate-dependencies", Value::none, OptionRole::ignored},
    Spelling{"-MM", "--generate-nonsystem-dependencies", Value::none, OptionRole::ignored},
    Spelling{"-MD", "--generate-dependencies-with-compile", Value::none, OptionRole::ignored},
    Spelling{"-MMD", "--generate-nonsystem-dependencies-with-compile", Value::none,
             OptionRole::ignored},
    Spelling{"-MP", "--generate-dependency-targets", Value::none, OptionRole::ignored},
    Spelling{"-MF", "--dependency-output", Value::attached, OptionRole::ignored},
    Spelling{"-MT", "--dependency-target-name", Value::attached, OptionRole::ignored},
    // -l comes last, because it would also match -lineinfo, -link and the like.
    Spelling{"-l", "--library", Value::attached, OptionRole::linker},
};

Arguments expand_shell_groups(const Arguments& arguments) {
  constexpr std::string_view prefix = "SHELL:";
  Arguments words;
  for (const std::string& argument : arguments) {
    words = join({words, argument.starts_with(prefix)
                             ? split_as_shell(argument.substr(prefix.size())).words
                             : Arguments{argument}});
  }
  return words;
}

/// Parses the option at the front of `words`. Returns nothing unless the option has this spelling.
std::optional<Option> match(const Spelling& spelling, std::span<const std::string> words) {
  const std::string& word = words.front();
  Option option{.name = std::string(spelling.name), .words = {word}, .role = spelling.role};
  const std::string_view before_equals = std::string_view(word).substr(0, word.find('='));
  const bool is_named = before_equals == spelling.name || before_equals == spelling.long_name;
  if (!is_named) {
    if (spelling.value != Value::attached || !word.starts_with(spelling.name)) {
      return std::nullopt;
    }
    option.value = word.substr(spelling.name.size());
  } else if (before_equals != word) {
    option.value = word.substr(before_equals.size() + 1);
  } else if (spelling.value != Value::none) {
    if (words.size() < 2) {
      throw Error(fmt::format("the option {} needs a value", word));
    }
    option.value = words[1];
    option.words.push_back(words[1]);
  }
  return option;
}

Option first_option(std::span<const Spelling> spellings, OptionRole fallback,
                    std::span<const std::string> words) {
  for (const Spelling& spelling : spellings) {
    if (std::optional<Option> option = match(spelling, words)) {
      return *std::move(option);
    }
  }
  return {.name = words.front(), .words = {words.front()}, .role = fallback};
}

/// `fallback` is the role of each word that matches none of the spellings. `depth` is the number of
/// options files that the arguments lie in.
std::vector<Option> parse_options(std::span<const Spelling> spellings, OptionRole fallback,
                                  const Arguments& arguments, int depth = 0) {
  constexpr int deepest = 16;
  const Arguments words = expand_shell_groups(arguments);
  std::vector<Option> options;
  for (std::size_t index = 0; index < words.size();) {
    const Option option = first_option(spellings, fallback, std::span(words).subspan(index));
    index += option.words.size();
    options.push_back(option);
    for (const std::string& file :
         option.role == OptionRole::options_file ? split_list(option.value) : Arguments{}) {
      if (depth == deepest) {
        throw Error(fmt::format("the options file {} names itself", file));
      }
      const std::string text = fmt::to_string(fmt::join(split_lines(read_text(file)), " "));
      std::ranges::move(parse_options(spellings, fallback, split_as_shell(text).words, depth + 1),
                        std::back_inserter(options));
    }
  }
  return options;
}

/// Whether a true-or-false option is on. If the option is repeated, its last value counts.
bool is_on(const Arguments& nvcc_options, std::string_view name, bool by_default) {
  bool on = by_default;
  for (const Option& option : parse_nvcc_options(nvcc_options)) {
    on = option.name == name ? option.value == "true" : on;
  }
  return on;
}

Arguments without(const Arguments& nvcc_options, std::initializer_list<std::string_view> names) {
  Arguments words;
  for (const Option& option : parse_nvcc_options(nvcc_options)) {
    if (std::ranges::count(names, option.name) == 0) {
      words = join({words, option.words});
    }
  }
  return words;
}

void add_preprocessor_option(const Option& option, Arguments& words) {
  if (option.name == "-default-stream") {
    words.emplace_back(option.value == "per-thread" ? "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"
                                                    : "-UCUDA_API_PER_THREAD_DEFAULT_STREAM");
    return;
  }
  // A -include file that is not in the working directory is left for the compiler to search for.
  if (option.name == "-I" || option.name == "-isystem" ||
      (option.name == "-include" && std::filesystem::exists(option.value))) {
    words.push_back(option.name + std::filesystem::absolute(option.value).string());
  } else if (option.value != "WARPDIFF_EMULATOR") {  // nvcc must not see this macro.
    words.push_back(option.name + option.value);
  }
}

/// Whether a g++ option turns a warning on or off. `-Wl,` and `-Wa,` do not.
bool is_warning(const std::string& name) {
  return name.starts_with("-pedantic") || (name.starts_with("-W") && name.find(',') != 3);
}

void add_link_option(const Option& option, SortedOptions& sorted) {
  if (option.name == "-Xlinker") {
    for (const std::string& word : forwarded_words(option.value)) {
      sorted.link_inputs = join({sorted.link_inputs, {"-Xlinker", word}});
    }
    return;
  }
  for (const std::string& item : split_list(option.value)) {
    if (option.name == "-L") {
      sorted.library_folders.push_back(std::filesystem::absolute(item));
    } else if (!item.starts_with("cudart") && item != "cudadevrt" && item != "cuda" &&
               item != "cublas" && item != "curand") {
      // warpdiff replaces CUDA's libraries, so that the program starts even with no driver.
      sorted.link_inputs.push_back("-l" + item);
    }
  }
}

}  // namespace

void SortedOptions::add(const Option& option) {
  switch (option.role) {
    case OptionRole::preprocessor:
      add_preprocessor_option(option, preprocessor);
      break;
    case OptionRole::standard:
      if (const std::string year = option.value.substr(option.value.rfind('+') + 1);
          year.starts_with('2')) {
        standard = "-std=c++20";
      } else if (year == "17" || year == "1z") {
        standard = "-std=c++17";
      } else {
        older_standard = "-std=c++" + year;
      }
      break;
    case OptionRole::architecture:
      if (option.name != "-code") {
        architectures.push_back(option.value);
      }
      break;
    case OptionRole::relocatable:
      relocatable = option.value != "false";
      break;
    case OptionRole::host_code:
      // Only nvcc's warnings are shown, since nvcc reads all of the source.
      if (!is_warning(option.name)) {
        host = join({host, option.words});
      }
      break;
    case OptionRole::forwarded:
      for (const Option& inner : parse_gcc_options(forwarded_words(option.value))) {
        add(inner);
      }
      break;
    case OptionRole::linker:
      add_link_option(option, *this);
      break;
    case OptionRole::driver:
      host_compiler = option.name == "-ccbin" ? option.value : host_compiler;
      break;
    case OptionRole::options_file:
      for (const std::string& file : split_list(option.value)) {
        options_files.push_back(std::filesystem::absolute(file));
      }
      break;
    case OptionRole::ignored:
      break;
    default:
      nvcc = join({nvcc, option.words});
  }
}

Arguments split_list(const std::string& list) {
  std::istringstream items(list);
  Arguments values;
  for (std::string value; std::getline(items, value, ',');) {
    values.push_back(value);
  }
  std::erase(values, "");
  return values;
}

std::vector<Option> parse_gcc_options(const Arguments& arguments) {
  return parse_options(gcc_spellings, OptionRole::host_code, arguments);
}

Arguments forwarded_words(std::string value) {
  std::ranges::replace(value, ',', ' ');
  return split_as_shell(value).words;
}

std::vector<Option> parse_nvcc_options(const Arguments& arguments) {
  return parse_options(nvcc_spellings, OptionRole::unknown, arguments);
}

std::vector<Option> with_lists_split(const std::vector<Option>& options) {
  std::vector<Option> result;
  for (const Option& option : options) {
    // nvcc would also split `-DF=f(a,b)` and `-DSIZES=1,2`, but could not compile the result.
    const Arguments items = split_list(option.value);
    const auto is_macro = [](const std::string& item) {
      return item.find_first_of("+-.0123456789") != 0;
    };
    const bool is_list = option.role == OptionRole::preprocessor &&
                         option.value.find_first_of("({<\"'\\") == std::string::npos &&
                         (option.name != "-D" || std::ranges::all_of(items, is_macro));
    for (const std::string& item : is_list ? items : Arguments{option.value}) {
      result.emplace_back(option).value = item;
    }
  }
  return result;
}

bool has_nvcc_option(const Arguments& nvcc_options, std::string_view name) {
  return std::ranges::count(parse_nvcc_options(nvcc_options), name, &Option::name) != 0;
}

Arguments option_macros(const Arguments& nvcc_options) {
  Arguments macros;
  for (const Option& option : parse_nvcc_options(nvcc_options)) {
    if (option.name == "-extended-lambda" || option.name == "-expt-extended-lambda") {
      macros.emplace_back("-D__CUDACC_EXTENDED_LAMBDA__");
    } else if (option.name == "-expt-relaxed-constexpr") {
      macros.emplace_back("-D__CUDACC_RELAXED_CONSTEXPR__");
    } else if (option.name == "-G") {
      macros.emplace_back("-D__CUDACC_DEBUG__");
    }
  }
  return macros;
}

std::string ptxas_options(const Arguments& nvcc_options) {
  std::string text;
  for (const Option& option : parse_nvcc_options(nvcc_options)) {
    if (option.role == OptionRole::assembler) {
      text += fmt::format("{}={} ", option.name, option.value);
    }
  }
  return text;
}

std::vector<Variant> variants_of(const Arguments& nvcc_options) {
  const bool fast = has_nvcc_option(nvcc_options, "-use_fast_math");
  std::vector<Variant> variants;
  if (is_on(nvcc_options, "-fmad", true)) {
    variants.push_back({.cause = Cause::fma_contraction,
                        .change = "with --fmad=false",
                        .options = join({without(nvcc_options, {"-fmad"}), {"-fmad=false"}})});
  }
  if (is_on(nvcc_options, "-ftz", fast)) {
    variants.push_back({.cause = Cause::flush_to_zero,
                        .change = "with --ftz=false",
                        .options = join({without(nvcc_options, {"-ftz"}), {"-ftz=false"}})});
  }
  if (fast || !is_on(nvcc_options, "-prec-div", true) || !is_on(nvcc_options, "-prec-sqrt", true)) {
    variants.push_back(
        {.cause = Cause::fast_math,
         .change = "without fast math",
         .options = without(nvcc_options, {"-use_fast_math", "-prec-div", "-prec-sqrt"})});
  }
  const bool debug = has_nvcc_option(nvcc_options, "-G");
  variants.push_back({.cause = Cause::optimization,
                      .change = debug ? "without -G" : "with -G",
                      .options = join({without(nvcc_options, {"-G", "-dopt"}),
                                       debug ? Arguments{} : Arguments{"-G"}})});
  return variants;
}

}  // namespace warpdiff::detail::tools
