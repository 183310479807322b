#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include <warpdiff/target.hpp>

#include "tools/command/build.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

std::optional<Language> language_of(const fs::path& path) {
  const fs::path extension = path.extension();
  if (extension == ".cu") {
    return Language::cuda;
  }
  if (extension == ".cpp" || extension == ".cc" || extension == ".cxx") {
    return Language::cpp;
  }
  return extension == ".c" ? std::optional(Language::c) : std::nullopt;
}

bool is_link_input(const fs::path& path) {
  return path.extension() == ".o" || path.extension() == ".a" || path.extension() == ".so" ||
         path.filename().string().find(".so.") != std::string::npos;
}

fs::path existing_file(const std::string& word) {
  if (!fs::is_regular_file(word)) {
    throw Error(fs::exists(word) ? fmt::format("{} is not a file", word)
                                 : fmt::format("there is no file {}", word));
  }
  // Only the folder is resolved: the compiler also treats a symbolic link as a file of its own.
  const fs::path path = fs::absolute(word);
  return fs::canonical(path.parent_path()) / path.filename();
}

/// Rewrites the forms that only nvcc's own command line has. A list becomes one option for
/// each item, and -g is dropped. All options for the host compiler are joined into one
/// -Xcompiler, because an option and its value may each have their own -Xcompiler.
std::vector<Option> normalised(const std::vector<Option>& options) {
  std::vector<Option> result{{.name = "-Xcompiler", .role = OptionRole::forwarded}};
  for (const Option& option : with_lists_split(options)) {
    if (option.name == "-O" || option.name == "-Xcompiler") {
      result.front().value += (option.name == "-O" ? ",-O" : ",") + option.value;
    } else if (option.name != "-g") {
      result.push_back(option);
    }
  }
  return result;
}

/// `value` is the value of -arch ("sm_80") or of -gencode ("arch=compute_80,code=sm_80").
void add_architecture(const std::string& value, Arguments& names) {
  if (value == "all" || value == "all-major") {
    // The default runs on every newer GPU, and the default target gets the code that is meant for
    // it.
    names = join({names, {default_architecture, std::to_string(Target{}.architecture)}});
    return;
  }
  const std::size_t virtual_name = value.find("compute_");
  const std::size_t start = value.find('_', virtual_name == std::string::npos ? 0 : virtual_name);
  const std::string name = value.substr(start + 1, value.find(',', start + 1) - start - 1);
  if (name != "native" && (start == std::string::npos || name.find_first_of("123456789") != 0)) {
    throw Error(fmt::format("`{}` names no architecture such as sm_80", value));
  }
  names.push_back(name);
}

}  // namespace

BuildRequest parse_build_request(const Arguments& words) {
  const std::vector<Option> options = normalised(parse_nvcc_options(words));
  const bool all_is_cuda = std::ranges::any_of(
      options, [](const Option& option) { return option.name == "-x" && option.value == "cu"; });
  BuildRequest request;
  // A word with no dash may be the value of an option that warpdiff does not know.
  bool may_be_value = false;
  for (const Option& option : options) {
    const std::string& word = option.name;
    const bool is_option = word.starts_with('-');
    if (!is_option && is_link_input(word)) {
      request.options.link_inputs.push_back(existing_file(word));
    } else if (const std::optional<Language> language = language_of(word); !is_option && language) {
      request.sources.push_back({existing_file(word), all_is_cuda ? Language::cuda : *language});
    } else if (is_option || may_be_value) {
      request.options.add(option);
    } else {
      throw Error(fmt::format(
          "`{}` is neither an option nor a source; the program's own arguments go after --", word));
    }
    may_be_value = is_option && option.role == OptionRole::unknown;
  }
  for (const std::string& value : request.options.architectures) {
    add_architecture(value, request.architectures);
  }
  if (request.sources.empty()) {
    throw Error("name a source to build, as in: warpdiff run app.cu");
  }
  return request;
}

}  // namespace warpdiff::detail::tools
