#include "tools/compile/image_link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"

namespace warpdiff::detail {
namespace {

/// The library functions that touch a kernel's memory, or that mean something else on a GPU.
constexpr auto hooked_functions = std::to_array<std::string_view>(
    {"memcpy", "memmove", "memset", "printf", "__assert_fail", "sincos",  "sincosf",
     "frexp",  "frexpf",  "modf",   "modff",  "remquo",        "remquof", "malloc",
     "free",   "_Znwm",   "_Znam",  "_ZdlPv", "_ZdlPvm",       "_ZdaPv",  "_ZdaPvm"});

/// Those that a GPU only approximates. Each has a twin for float, whose name ends in `f`.
constexpr auto approximated_functions = std::to_array<std::string_view>(
    {"acos",  "acosh", "asin", "asinh",  "atan", "atan2",  "atanh", "cbrt",
     "cos",   "cosh",  "erf",  "erfc",   "exp",  "exp10",  "exp2",  "expm1",
     "hypot", "j0",    "j1",   "lgamma", "log",  "log10",  "log1p", "log2",
     "pow",   "sin",   "sinh", "tan",    "tanh", "tgamma", "y0",    "y1"});

bool is_approximated(std::string_view symbol) {
  return std::ranges::any_of(approximated_functions, [&](std::string_view name) {
    return symbol == name || symbol == std::string(name) + 'f';
  });
}

/// So that an overrun of a __device__ variable lands in none of its neighbours.
constexpr int gap_bytes = 256;

/// Debug information puts discarded functions at address 0, where they must overlap nothing.
constexpr std::string_view base_address = "0x10000000";

/// Hooks have names of their own, so that they cannot clash with real sanitizers in the program.
std::optional<std::string> hook_name(std::string_view symbol) {
  constexpr std::string_view ubsan_prefix = "__ubsan_handle_";
  if (symbol.starts_with(ubsan_prefix)) {
    return fmt::format("warpdiff_hook_ubsan_{}", symbol.substr(ubsan_prefix.size()));
  }
  if (symbol.starts_with("__tsan_") || symbol.starts_with("__x86_indirect_thunk_") ||
      std::ranges::count(hooked_functions, symbol) != 0 || is_approximated(symbol)) {
    return fmt::format("warpdiff_hook_{}", symbol.substr(symbol.find_first_not_of('_')));
  }
  return std::nullopt;
}

/// The section of the default linker script in which an input section would land.
std::optional<std::string_view> output_section(std::string_view input) {
  for (const std::string_view output : {".rodata", ".data.rel.ro", ".data", ".bss"}) {
    if (input.starts_with(output)) {
      return output;
    }
  }
  return std::nullopt;
}

/// Adds to the default script, to set each variable that survives between two gaps.
std::string linker_script(const std::vector<std::filesystem::path>& objects) {
  std::set<std::string> sections;
  for (const std::filesystem::path& object : objects) {
    const ElfFile file(object);
    for (const ElfSymbol& symbol : file.symbols()) {
      if (!symbol.is_function) {
        sections.emplace(symbol.section);
      }
    }
  }
  std::map<std::string_view, std::string> placements;
  for (const std::string& section : sections) {
    if (const std::optional<std::string_view> output = output_section(section)) {
      placements[*output] +=
          fmt::format("    warpdiff_mark = .; *(\"{}\") . += . == warpdiff_mark ? 0 : {};\n",
                      section, gap_bytes);
    }
  }
  std::string script;
  for (const auto& [output, lines] : placements) {
    script += fmt::format(
        "SECTIONS {{\n  {0}.variables : {{\n    . += {1};\n{2}  }}\n}}\nINSERT AFTER {0};\n",
        output, gap_bytes, lines);
  }
  return script;
}

}  // namespace

void edit_object(const Task& task, const std::string& object) {
  Arguments command = {task.settings.objcopy, object, "--remove-section=.init_array*",
                       "--remove-section=.fini_array*"};
  const ElfFile file(task.folder / object);
  for (const std::string_view symbol : file.undefined_symbols()) {
    if (const std::optional<std::string> hook = hook_name(symbol)) {
      command.push_back(fmt::format("--redefine-sym={}={}", symbol, *hook));
    } else if (symbol.starts_with("cuda")) {
      // A kernel that calls the runtime API is never run, and must not keep others from loading.
      command.push_back(fmt::format("--weaken-symbol={}", symbol));
    }
  }
  run_tool(command, task.folder);
}

std::filesystem::path link_image(const Task& task, const std::string& stem,
                                 const std::vector<std::filesystem::path>& objects) {
  write_text(task.folder / (stem + ".ld"), linker_script(objects));
  write_text(task.folder / (stem + ".exports"), "{ local: *; };\n");
  run_tool(join({{task.settings.cxx, "-shared", "-nostartfiles", "-fuse-ld=bfd"},
                 Arguments(objects.begin(), objects.end()),
                 {"-o", stem + ".so", "-Wl,--script=" + stem + ".ld",
                  "-Wl,--version-script=" + stem + ".exports", "-Wl,--gc-sections", "-Wl,-z,now",
                  fmt::format("-Wl,-Ttext-segment={}", base_address),
                  "-Wl,--compress-debug-sections=zlib"}}),
           task.folder);
  return task.folder / (stem + ".so");
}

}  // namespace warpdiff::detail
