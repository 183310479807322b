#include "tools/compile/host_binding.hpp"

#include <fmt/core.h>

#include <string_view>

#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"
#include "tools/debug_info/variables.hpp"

namespace warpdiff::detail {
namespace {

struct RuntimeName {
  const char* symbol;
  /// Without the suffix of a version.
  const char* function;
};

constexpr RuntimeName runtime_names[] = {
#define WARPDIFF_RUNTIME_NAME(symbol, function) {#symbol, #function},
#include "runtime_names.inc"
#undef WARPDIFF_RUNTIME_NAME
};

/// A VariableRecord, of harness/context/memory/device_variables.hpp, and a constructor that hands
/// it over. That runs before any of the program's own.
constexpr std::string_view registration = R"(
  .section .rodata
  1: .asciz "{gpu_symbol}"
  2: .asciz "{name}"
  .data
  .balign 8
  3: .quad {image}, {address}, {size}, 1b, 2b
  .byte {is_managed:d}, {is_const:d}, {holds_addresses:d}
  .text
  4: leaq 3b(%rip), %rdi
  jmp warpdiff_register_variable@PLT
  .section .init_array.00100, "aw"
  .balign 8
  .quad 4b
  .section .note.GNU-stack, "", @progbits
)";

void edit_host_object(const Task& task, const Arguments& edits) {
  if (!edits.empty()) {
    run_tool(join({{task.settings.objcopy, output::host_object}, edits}), task.folder);
  }
}

}  // namespace

void rename_runtime_calls(const Task& task) {
  const ElfFile object(task.folder / output::host_object);
  const std::set<std::string_view> undefined = object.undefined_symbols();
  Arguments edits;
  for (const RuntimeName& name : runtime_names) {
    if (undefined.contains(name.symbol)) {
      edits.push_back(fmt::format("--redefine-sym={}=warpdiff_{}", name.symbol, name.function));
    }
  }
  edit_host_object(task, edits);
}

void register_variables(const Task& task, const std::string& ptx) {
  const std::size_t source_id = std::hash<std::string>{}(task.source.string());
  Arguments edits;
  std::string assembly;
  for (const HostCopy& copy : find_host_copies(task.folder / output::host_object, ptx)) {
    std::string symbol = copy.symbol;
    // As with nvcc, a variable is its source's own unless device code is relocatable.
    if (copy.is_local || !task.settings.relocatable) {
      symbol += fmt::format(".{}.{:x}", task.image_symbol, source_id);
      edits.push_back(fmt::format("--redefine-sym={}={}", copy.symbol, symbol));
      edits.push_back("--globalize-symbol=" + symbol);
    }
    assembly += fmt::format(
        registration, fmt::arg("image", task.image_symbol), fmt::arg("address", symbol),
        fmt::arg("size", copy.size), fmt::arg("gpu_symbol", copy.gpu_symbol),
        fmt::arg("name", copy.name), fmt::arg("is_managed", copy.is_managed),
        fmt::arg("is_const", copy.is_const), fmt::arg("holds_addresses", copy.holds_addresses));
  }
  if (assembly.empty()) {
    return;
  }
  edit_host_object(task, edits);
  write_text(task.folder / "variables.s", assembly);
  run_tool(
      {task.settings.cxx, "-r", "-nostdlib", output::host_object, "variables.s", "-o", "both.o"},
      task.folder);
  std::filesystem::rename(task.folder / "both.o", task.folder / output::host_object);
}

}  // namespace warpdiff::detail
