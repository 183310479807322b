#include "tools/compile/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

namespace warpdiff::detail {
namespace {

enum class Value : std::uint8_t {
  none,
  /// After `=`, or in the next word.
  separate,
  /// That, or straight after the short name.
  attached,
};

struct Spelling {
  std::string_view name;
  std::string_view long_name;
  Value value;
};

constexpr std::array gcc_spellings = {
    Spelling{"-D", "--define-macro", Value::attached},
    Spelling{"-U", "--undefine-macro", Value::attached},
    Spelling{"-I", "--include-directory", Value::attached},
    Spelling{"-isystem", "-isystem", Value::attached},
    Spelling{"-include", "--include", Value::separate},
    Spelling{"-std", "--std", Value::separate},
};

constexpr std::array nvcc_spellings = {
    Spelling{"-D", "--define-macro", Value::attached},
    Spelling{"-U", "--undefine-macro", Value::attached},
    Spelling{"-I", "--include-path", Value::attached},
    Spelling{"-isystem", "--system-include", Value::attached},
    Spelling{"-std", "--std", Value::separate},
    Spelling{"-arch", "--gpu-architecture", Value::separate},
    Spelling{"-code", "--gpu-code", Value::separate},
    Spelling{"-gencode", "--generate-code", Value::separate},
    Spelling{"-rdc", "--relocatable-device-code", Value::separate},
    Spelling{"-dc", "--device-c", Value::none},
    Spelling{"-dlto", "--dlink-time-opt", Value::none},
    Spelling{"-Xcompiler", "--compiler-options", Value::separate},
    Spelling{"-Xptxas", "--ptxas-options", Value::separate},
    Spelling{"-maxrregcount", "--maxrregcount", Value::separate},
    Spelling{"-fmad", "--fmad", Value::separate},
    Spelling{"-ftz", "--ftz", Value::separate},
    Spelling{"-prec-div", "--prec-div", Value::separate},
    Spelling{"-prec-sqrt", "--prec-sqrt", Value::separate},
    Spelling{"-dopt", "--dopt", Value::separate},
    Spelling{"-G", "--device-debug", Value::none},
    Spelling{"-use_fast_math", "--use_fast_math", Value::none},
    Spelling{"-expt-relaxed-constexpr", "--expt-relaxed-constexpr", Value::none},
    Spelling{"-expt-extended-lambda", "--expt-extended-lambda", Value::none},
    Spelling{"-extended-lambda", "--extended-lambda", Value::none},
    Spelling{"-Xcudafe", "--cudafe-options", Value::separate},
    Spelling{"-include", "--pre-include", Value::separate},
    Spelling{"-o", "--output-file", Value::separate},
    Spelling{"-O", "--optimize", Value::attached},
    Spelling{"-g", "--debug", Value::none},
    Spelling{"-x", "--x", Value::separate},
    Spelling{"-Xlinker", "--linker-options", Value::separate},
    Spelling{"-ccbin", "--compiler-bindir", Value::separate},
    Spelling{"-cudart", "--cudart", Value::separate},
    Spelling{"-L", "--library-path", Value::attached},
    Spelling{"-lineinfo", "--generate-line-info", Value::none},
    Spelling{"-link", "--link", Value::none},
    Spelling{"-lib", "--lib", Value::none},
    Spelling{"-ldir", "--libdevice-directory", Value::separate},
    Spelling{"-lto", "--lto", Value::none},
    // Last, since it is also how those above begin.
    Spelling{"-l", "--library", Value::attached},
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

/// The option at the front of `words`, if it has this spelling.
std::optional<Option> match(const Spelling& spelling, std::span<const std::string> words) {
  const std::string& word = words.front();
  Option option{.name = std::string(spelling.name), .words = {word}, .is_known = true};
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

Option first_option(std::span<const Spelling> spellings, std::span<const std::string> words) {
  for (const Spelling& spelling : spellings) {
    if (std::optional<Option> option = match(spelling, words)) {
      return *std::move(option);
    }
  }
  return {.name = words.front(), .words = {words.front()}};
}

std::vector<Option> parse_options(std::span<const Spelling> spellings, const Arguments& arguments) {
  const Arguments words = expand_shell_groups(arguments);
  std::vector<Option> options;
  for (std::size_t index = 0; index < words.size(); index += options.back().words.size()) {
    options.push_back(first_option(spellings, std::span(words).subspan(index)));
  }
  return options;
}

}  // namespace

bool Option::is_any(std::initializer_list<std::string_view> names) const {
  return std::ranges::find(names, name) != names.end();
}

std::vector<Option> parse_gcc_options(const Arguments& arguments) {
  return parse_options(gcc_spellings, arguments);
}

std::vector<Option> parse_forwarded_options(std::string value) {
  std::ranges::replace(value, ',', ' ');
  return parse_options(gcc_spellings, split_as_shell(value).words);
}

std::vector<Option> parse_nvcc_options(const Arguments& arguments) {
  return parse_options(nvcc_spellings, arguments);
}

}  // namespace warpdiff::detail
