// The host pass: g++ compiles the source without __CUDA_ARCH__, into the object that the user's
// program links. Launches and runtime API calls in that object lead to warpdiff.

#include <fmt/format.h>

#include <sstream>
#include <string_view>

#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"
#include "tools/compile/passes.hpp"
#include "tools/debug_info/debug_info.hpp"

namespace warpdiff::detail::tools {
namespace {

/// Marks each kernel's probe (see add_probes()) as part of the function's prologue. gdb places a
/// breakpoint after the prologue, and a launch returns from the probe. So a breakpoint on a kernel
/// does not stop in the host program's copy of the kernel.
std::string with_probes_in_prologues(std::string_view assembly) {
  constexpr std::string_view directive = "\n\t.loc ";
  const std::string mark = fmt::format("\n\t{}\n", probe_end);
  std::string result;
  std::size_t copied = 0;
  for (std::size_t at = assembly.find(mark); at != std::string_view::npos;
       at = assembly.find(mark, at + 1)) {
    const std::size_t place = assembly.rfind(directive, at);
    if (place == std::string_view::npos) {
      continue;
    }
    const std::string_view operands = assembly.substr(place + directive.size());
    std::istringstream numbers{std::string(operands.substr(0, operands.find('\n')))};
    int file = 0;
    int line = 0;
    numbers >> file >> line;
    // 1 is added, because gdb ignores a line table entry that repeats the previous entry's line.
    result.append(assembly.substr(copied, at - copied));
    result += fmt::format("{}{} {} prologue_end", directive, file, line + 1);
    copied = at;
  }
  return result.append(assembly.substr(copied));
}

struct RuntimeName {
  const char* symbol;
  /// The symbol without a version suffix such as `_v2`.
  const char* function;
};

constexpr RuntimeName runtime_names[] = {
#define WARPDIFF_RUNTIME_NAME(symbol, function) {#symbol, #function},
#include "runtime_names.inc"
#undef WARPDIFF_RUNTIME_NAME
};

/// Assembly for one VariableRecord, and for a static constructor that passes the record to
/// warpdiff_register_variable. The constructor runs before any of the program's own.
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

void edit_host_object(const CompileTask& task, const Arguments& edits) {
  if (!edits.empty()) {
    run_tool(join({{task.settings.objcopy, output::host_object}, edits}), task.folder);
  }
}

/// Flags that the host pass needs. They come after the user's flags, and so override them.
Arguments required_flags() {
  return {
      // The layouts of types are read from this object's own debug information.
      "-g2",
      "-gno-split-dwarf",
      "-fno-debug-types-section",
      "-fno-lto",

      // The source line of a runtime API call is found by unwinding the stack.
      "-fno-optimize-sibling-calls",
      "-fasynchronous-unwind-tables",

      // Kernels are identified by typeid, and misuse of warpdiff throws an exception.
      "-frtti",
      "-fexceptions",

      // A __host__ __device__ function must round on the host as it does in the emulator.
      "-ffp-contract=off",

      "-fPIC",

      // nvcc has already checked the source, and g++ would warn about CUDA's pragmas.
      "-w",
      "-Wno-narrowing",
      "-fpermissive",
  };
}

}  // namespace

Arguments host_flags(const Settings& settings) {
  return join({settings.options.host, required_flags()});
}

void rename_runtime_calls(const CompileTask& task) {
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

void register_variables(const CompileTask& task, const std::string& ptx) {
  const std::size_t source_id = std::hash<std::string>{}(task.source.string());
  Arguments edits;
  std::string assembly;
  for (const HostCopy& copy : find_host_copies(task.folder / output::host_object, ptx)) {
    std::string symbol = copy.symbol;
    // As with nvcc, a variable is private to its source file unless device code is relocatable.
    if (copy.is_local || !task.settings.options.relocatable) {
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
  // Nothing may follow the last managed variable in its page.
  if (ElfFile(task.folder / output::host_object).section(".data.warpdiff_managed")) {
    assembly += ".section .data.warpdiff_managed, \"aw\"\n.zero 4096\n";
  }
  write_text(task.folder / "variables.s", assembly);
  run_tool(
      {task.settings.cxx, "-r", "-nostdlib", output::host_object, "variables.s", "-o", "both.o"},
      task.folder);
  std::filesystem::rename(task.folder / "both.o", task.folder / output::host_object);
}

void compile_for_host(const CompileTask& task, const TranslationUnit& host,
                      const HostRewrite& rewrite) {
  write_text(task.folder / "host.ii", rewrite_for_host(host, rewrite));
  const Arguments compiler =
      join({{task.settings.cxx, task.settings.options.standard}, host_flags(task.settings)});
  run_tool(join({compiler, {"-S", "host.ii", "-o", "host.s"}}), task.folder);
  write_text(task.folder / "host.s", with_probes_in_prologues(read_text(task.folder / "host.s")));
  run_tool(join({compiler, {"-c", "host.s", "-o", output::host_object}}), task.folder);
  std::filesystem::remove(task.folder / "host.s");
  rename_runtime_calls(task);
}

std::string compile_host_code(const CompileTask& task) {
  const Settings& settings = task.settings;
  return run_tool(
      join({{settings.cxx, "-g", "-DWARPDIFF_EMULATOR"},
            toolkit_options(settings),
            task.language == Language::c ? Arguments{"-x", "c"}
                                         : Arguments{settings.options.standard},
            settings.options.preprocessor,
            settings.options.host,
            // A finding's line in host code is read from the call stack.
            {"-fno-optimize-sibling-calls"},
            {"-MD", "-MF", output::depfile, "-c", task.source, "-o", output::host_object}}),
      task.folder);
}

}  // namespace warpdiff::detail::tools
