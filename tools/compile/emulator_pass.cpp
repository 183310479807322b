// The emulator pass: g++ compiles the kernels with sanitizer instrumentation. The calls that the
// sanitizers insert are renamed to the emulator's hooks, so the hooks see every load and store.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>
#include <optional>

#include "core/model/address_space.hpp"
#include "core/os/elf/elf_file.hpp"
#include "core/os/files.hpp"
#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

Arguments flags_for_all() {
  return {
      // Every build mode hooks the operations that would crash the process or differ on a GPU.
      "-fsanitize=integer-divide-by-zero,return",
      "-fno-builtin-printf",
      "-fno-builtin-malloc",
      "-fno-builtin-free",
      // Indirect calls go through a hook too. GCC allows that only with CET's checks turned off.
      "-mindirect-branch=thunk-extern",
      "-fcf-protection=none",

      // The optimiser must not delete an endless loop.
      "-fno-finite-loops",

      // No multiply and add are fused, and errno is not written. Never add -frounding-math: an
      // inexact constant would then need a static constructor. The emulator image runs no static
      // constructors, so the constant would read as zero.
      "-ffp-contract=off",
      "-fno-math-errno",
      // Without this flag, a constant such as 1.0f / 0.0f would need a static constructor too.
      "-fno-trapping-math",

      // Reports take their lines and call stacks from the debug information.
      "-g",
      "-fno-optimize-sibling-calls",

      // The image is a shared object that holds only kernels, and shares no symbol with the
      // program.
      "-fPIC",
      "-ffunction-sections",
      "-fdata-sections",
      "-fvisibility=hidden",
      "-fno-gnu-unique",

      // Kernels run on fibers, whose stacks are sized from the frame sizes. A fiber must not lock.
      "-fstack-usage",
      "-fno-stack-protector",
      "-fno-threadsafe-statics",

      // nvcc has already checked the source.
      "-w",
      "-Wno-narrowing",
      "-fpermissive",
  };
}

Arguments hook_flags() {
  return {
      // The sanitizers insert the hook calls. The emulator implements those functions, so the
      // sanitizers' runtimes are never linked.
      "-fsanitize=thread", "-fsanitize=alignment,bounds-strict,object-size",
      "-fsanitize=shift-exponent", "-fsanitize=float-cast-overflow,signed-integer-overflow",
      "--param=tsan-distinguish-volatile=1",

      // GCC would otherwise expand these functions inline, with no hook.
      "-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset",

      // With this flag a struct passed by value is copied first, and the copy calls the hooks.
      "-fno-elide-constructors",

      // Each of these flags stops an optimisation that would hide a bug from the hooks.
      "-fno-tree-sink",                      // GCC would move a load below a later bounds test.
      "-fno-tree-sra",                       // GCC would split a float4 access into four.
      "-fno-ipa-sra",                        // GCC would split a struct parameter into members.
      "-fno-ipa-reference-addressable",      // GCC would drop stores that are never read.
      "-fno-delete-null-pointer-checks",     // GCC would take a used pointer to be non-null.
      "-fno-aggressive-loop-optimizations",  // GCC would cut short a loop that overruns an array.
  };
}

Arguments locals_flags() {
  return {
      "-O1",
      // The kernel's form of the sanitizer needs no runtime, and lets us place its shadow memory.
      "-fsanitize=kernel-address",
      fmt::format("-fasan-shadow-offset={:#x}", stack_shadow_offset),
      "-fsanitize-address-use-after-scope",
      "--param=asan-stack=1",
      "--param=asan-globals=0",
      "--param=asan-instrumentation-with-call-threshold=0",
      "-fno-builtin-memcpy",
      "-fno-builtin-memmove",
      "-fno-builtin-memset",
      // GCC would drop a store past a variable's end, or cut short the loop that makes it.
      "-fno-tree-dse",
      "-fno-aggressive-loop-optimizations",
      // The host may write a variable that no kernel writes.
      "-fno-ipa-reference-addressable",
      "-fwrapv",
  };
}

/// g++'s flags for the emulator image. The user's optimisation and sanitizer flags never apply.
Arguments emulator_flags(BuildMode mode, int gcc_major_version) {
  // -O1 is enough to flatten kernels and keep locals in registers. The debug mode keeps unused
  // symbols, so that a debugger can print blockIdx even if the source never names it.
  const Arguments own = mode == BuildMode::debug
                            ? Arguments{"-O0", "-fno-eliminate-unused-debug-symbols"}
                            : Arguments{"-O1"};
  const bool is_for_locals = mode == BuildMode::locals;
  Arguments flags = is_for_locals ? join({locals_flags(), flags_for_all(), {"-g1"}})
                                  : join({own, hook_flags(), flags_for_all()});
  if (gcc_major_version >= 12) {
    // An unset local then has the same value in every run, and another in the locals build.
    flags.push_back(fmt::format("-ftrivial-auto-var-init={}", is_for_locals ? "zero" : "pattern"));
  }
  return flags;
}

constexpr std::string_view call_prefix = "\tcall\t";
constexpr std::string_view plt_suffix = "@PLT";

/// The function that an assembly line calls through the PLT. Empty for any other line.
std::string_view plt_callee(std::string_view line) {
  if (!line.starts_with(call_prefix) || !line.ends_with(plt_suffix)) {
    return {};
  }
  return line.substr(call_prefix.size(), line.size() - call_prefix.size() - plt_suffix.size());
}

bool changes_section(std::string_view line) {
  return line.starts_with("\t.section\t") || line == "\t.text";
}

/// Only kernels have the attribute `retain`, which shows as the flag R on their sections.
bool is_kernel_section(std::string_view line) {
  return line.find(R"(,"axR")") != std::string_view::npos ||
         line.find(R"(,"axGR")") != std::string_view::npos;
}

bool is_hook(std::string_view callee) {
  return callee.starts_with("__tsan_") || callee.starts_with("__asan_") ||
         callee.starts_with("_ZN8warpdiff6detail");
}

/// The library functions that touch a kernel's memory, that mean something else on a GPU, or that
/// a rerun rounds in another way.
constexpr auto hooked_functions = std::to_array<std::string_view>(
    {"memcpy", "memmove", "memset",  "printf", "__assert_fail", "sincos", "sincosf", "frexp",
     "frexpf", "modf",    "modff",   "remquo", "remquof",       "malloc", "free",    "_Znwm",
     "_Znam",  "_ZdlPv",  "_ZdlPvm", "_ZdaPv", "_ZdaPvm",       "fma",    "fmaf"});

/// The maths functions that a GPU only approximates. The float forms, ending in `f`, count too.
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

/// The name of the hook that replaces a symbol, if there is one. Hooks have a prefix, so that they
/// cannot clash with real sanitizers in the program.
std::optional<std::string> hook_name(std::string_view symbol) {
  constexpr std::string_view ubsan_prefix = "__ubsan_handle_";
  if (symbol.starts_with(ubsan_prefix)) {
    return fmt::format("warpdiff_hook_ubsan_{}", symbol.substr(ubsan_prefix.size()));
  }
  if (symbol.starts_with("__tsan_") || symbol.starts_with("__asan_") ||
      symbol.starts_with("__x86_indirect_thunk_") ||
      std::ranges::count(hooked_functions, symbol) != 0 || is_approximated(symbol)) {
    return fmt::format("warpdiff_hook_{}", symbol.substr(symbol.find_first_not_of('_')));
  }
  return std::nullopt;
}

/// Prepares an object file for linking. Renames its calls to the hooks' names, and drops its static
/// constructors, which would keep the linker from discarding the host code.
void prepare_for_linking(const CompileTask& task, const std::string& object) {
  Arguments command = {task.settings.objcopy, object, "--remove-section=.init_array*",
                       "--remove-section=.fini_array*"};
  const ElfFile file(task.folder / object);
  for (const std::string_view symbol : file.undefined_symbols()) {
    if (const std::optional<std::string> hook = hook_name(symbol)) {
      command.push_back(fmt::format("--redefine-sym={}={}", symbol, *hook));
    } else if (symbol.starts_with("cuda")) {
      // A kernel that calls the runtime API is never run, but its undefined symbol must not stop
      // the image from loading.
      command.push_back(fmt::format("--weaken-symbol={}", symbol));
    }
  }
  run_tool(command, task.folder);
}

/// Reads the output of -fstack-usage, whose lines are "place:function TAB bytes TAB kind".
std::size_t largest_frame(const std::filesystem::path& stack_usage) {
  std::size_t largest = 0;
  for (const std::string& line : split_lines(read_text(stack_usage))) {
    const std::size_t before_bytes = line.rfind('\t', line.rfind('\t') - 1);
    if (before_bytes != std::string::npos) {
      largest = std::max<std::size_t>(largest, std::stoull(line.substr(before_bytes)));
    }
  }
  return largest;
}

Build compile_in_mode(const CompileTask& task, const Architecture& architecture,
                      const EmulatorSource& rewritten, BuildMode mode) {
  const Settings& settings = task.settings;
  const std::string stem = emulator_stem(architecture, mode);
  write_text(task.folder / (stem + ".ii"), rewritten.text);
  const int gcc_major_version = std::stoi(run_tool({settings.cxx, "-dumpversion"}, task.folder));
  run_tool(join({{settings.cxx, settings.options.standard},
                 emulator_flags(mode, gcc_major_version),
                 {"-S", stem + ".ii", "-o", stem + ".s"}}),
           task.folder);
  const std::filesystem::path assembly = task.folder / (stem + ".s");
  // The debug mode keeps its calls through the PLT, because gdb knows to step over those.
  if (mode != BuildMode::debug) {
    write_text(assembly, shorten_hook_calls(read_text(assembly)));
  }
  run_tool({settings.cxx, "-c", stem + ".s", "-o", stem + ".o"}, task.folder);
  std::filesystem::remove(assembly);
  prepare_for_linking(task, stem + ".o");
  return {.architecture = architecture.number,
          .mode = mode,
          .emulator_frame_bytes = largest_frame(task.folder / (stem + ".su")),
          .subscripts = rewritten.subscripts};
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

EmulatorCode compile_for_emulator(const CompileTask& task, const Architecture& architecture,
                                  const TranslationUnit& device) {
  const std::set<std::string> ptx_places = asm_places(device);
  const std::unique_ptr<TranslationUnit> host_branches =
      task.settings.host_branches ? preprocess_host_branches(task, architecture) : nullptr;
  const BuildMode asked = task.settings.mode;
  const EmulatorSource rewritten =
      rewrite_for_emulator(host_branches ? *host_branches : device, ptx_places);
  const auto start = [&](BuildMode mode) {
    return std::async(std::launch::async,
                      [&, mode] { return compile_in_mode(task, architecture, rewritten, mode); });
  };
  // The debug mode also builds the checked image, which gives the verdict. Some hooks work only
  // with the optimiser on, and a verdict must not change with the build mode.
  const bool is_fast = asked == BuildMode::fast;
  std::future<Build> verdict = start(BuildMode::checked);
  std::future<Build> locals = is_fast ? std::future<Build>() : start(BuildMode::locals);
  std::future<Build> debug = asked == BuildMode::debug ? start(asked) : std::future<Build>();
  const auto finish = [](std::future<Build>& build) {
    return build.valid() ? std::optional(build.get()) : std::nullopt;
  };
  EmulatorCode code{verdict.get(), finish(debug), finish(locals)};
  code.build.mode = is_fast ? asked : BuildMode::checked;
  code.build.unordered_effects = find_unordered_effects(device);
  return code;
}

std::string emulator_stem(const Architecture& architecture, BuildMode mode) {
  if (mode == BuildMode::locals) {
    return "locals_" + architecture.name;
  }
  return (mode == BuildMode::debug ? "debug_" : "emulator_") + architecture.name;
}

}  // namespace warpdiff::detail::tools
