#include "tools/compile/hook_calls.hpp"

#include <fmt/core.h>

#include "core/os/files.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::string_view call_prefix = "\tcall\t";
constexpr std::string_view plt_suffix = "@PLT";

/// Empty unless the line is a call through the PLT.
std::string_view plt_callee(std::string_view line) {
  if (!line.starts_with(call_prefix) || !line.ends_with(plt_suffix)) {
    return {};
  }
  return line.substr(call_prefix.size(), line.size() - call_prefix.size() - plt_suffix.size());
}

bool changes_section(std::string_view line) {
  return line.starts_with("\t.section\t") || line == "\t.text";
}

/// Kernels are marked `retain`, which is a section's flag R.
bool is_kernel_section(std::string_view line) {
  return line.find(R"(,"axR")") != std::string_view::npos ||
         line.find(R"(,"axGR")") != std::string_view::npos;
}

bool is_hook(std::string_view callee) {
  return callee.starts_with("__tsan_") || callee.starts_with("_ZN8warpdiff6detail");
}

}  // namespace

std::string shorten_hook_calls(std::string_view assembly) {
  std::string shortened;
  bool in_kernel = false;
  for (const std::string& line : split_lines(assembly)) {
    if (changes_section(line)) {
      in_kernel = is_kernel_section(line);
    }
    const std::string_view callee = plt_callee(line);
    if (!is_hook(callee)) {
      shortened.append(line).push_back('\n');
    } else if (!in_kernel || !callee.starts_with("__tsan_func_")) {
      shortened += fmt::format("{}*{}@GOTPCREL(%rip)\n", call_prefix, callee);
    }
  }
  return shortened;
}

}  // namespace warpdiff::detail
