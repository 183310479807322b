// The GPU pass: nvcc compiles the device code to PTX, and later assembles the PTX. nvcc splits
// option values at commas and hands its arguments to a shell, so the user's paths and definitions
// are passed to it only inside files that warpdiff names.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iomanip>
#include <regex>
#include <sstream>

#include <warpdiff/target.hpp>

#include "core/os/files.hpp"
#include "core/ptx/link.hpp"
#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

struct Hint {
  std::string_view in_error;
  std::string_view advice;
};

constexpr std::array hints = {
    Hint{
        "private or protected access",
        "nvcc takes a lambda in a TEST or TEST_F only if the source includes <warpdiff/gtest.hpp>; "
        "elsewhere, move the lambda to a free function or a public member"},
    Hint{"closure type for a lambda",
         "a lambda that is a kernel must be marked, as in `[=] __device__() { ... }`"},
    Hint{"not allowed inside a host function body",
         "in a source that nvcc builds alone, a function with __shared__ variables must be "
         "`__device__` or WARPDIFF_HD"},
    Hint{"type defined inside a __host__ function",
         "a functor cannot be defined inside a function or a TEST; move it to namespace scope"},
    Hint{"calling a __host__ function",
         "a kernel can call only device code; mark the function, or the functor's operator(), "
         "`__host__ __device__`"},
    Hint{"calling a constexpr __host__ function",
         "a kernel can call only device code; use CUDA's own function (max for std::max), or add "
         "--expt-relaxed-constexpr to NVCC_OPTIONS"},
    Hint{"Unresolved extern",
         "device code uses a function or variable that is defined elsewhere; compile all of the "
         "sources together, with the nvcc option -rdc=true"},
};

/// Makes `stem`.ptx, keeps its preprocessed source as `stem`.cpp1.ii, and returns nvcc's warnings.
std::string compile_ptx(const CompileTask& task, const Architecture& architecture,
                        const std::string& stem) {
  const Settings& settings = task.settings;
  write_text(task.folder / (stem + ".cu"),
             fmt::format("#include \"{}\"\n#include \"{}\"\n",
                         (settings.support / "device/worker/helper_kernels.cuh").string(),
                         task.source.string()));
  write_text(task.folder / (stem + ".options"),
             response_file(join(
                 {settings.options.preprocessor,
                  {"-DWARPDIFF_DETAIL_GPU_PASS", "-DWARPDIFF_DETAIL_IMAGE=" + task.image_symbol,
                   "-MD", "-MT", stem, "-MF", stem + ".d"}})));
  try {
    return run_nvcc(
        task, join({nvcc_command(settings),
                    source_options(settings),
                    {"-Xcompiler", "@" + stem + ".options", "-arch=compute_" + architecture.name,
                     "-ptx", "--keep", stem + ".cu", "-o", stem + ".ptx"}}));
  } catch (const ToolFailure& failure) {
    throw DeviceCodeError(failure);
  }
}

/// The architectures to assemble one build's PTX for. The default Target's is added if that Target
/// would run this build, because the launch checks need its register counts.
std::vector<Architecture> cubin_architectures(const Settings& settings, const Architecture& own) {
  const int modelled = Target{}.architecture;
  const bool is_superseded =
      std::ranges::any_of(settings.architectures, [&](const Architecture& other) {
        return own.number < other.number && other.number <= modelled;
      });
  if (own.number >= modelled || is_superseded) {
    return {own};
  }
  return {own, {modelled, std::to_string(modelled)}};
}

std::string warnings_in(const std::string& ptxas_log) {
  std::string warnings;
  for (const std::string& line : split_lines(ptxas_log)) {
    // "Section not found" is harmless: ptx::link() drops the sections that -G adds. A stack size
    // that "cannot be statically determined" means recursion, which the emulator checks.
    if (line.starts_with("ptxas warning") && !line.ends_with("section not found") &&
        line.find("cannot be statically determined") == std::string::npos) {
      warnings += line + '\n';
    }
  }
  return warnings;
}

/// Reads a preprocessed source, and deletes the file because it takes megabytes.
Bytes take_source(const std::filesystem::path& path) {
  Bytes source = read_bytes(path);
  std::filesystem::remove(path);
  return source;
}

/// Whether any file that nvcc read mentions the macro that -G defines.
bool mentions_debug_macro(const CompileTask& task, const std::string& stem) {
  const std::set<std::string> inputs = parse_depfile(read_text(task.folder / (stem + ".d")));
  return std::ranges::any_of(inputs, [&](const std::string& path) {
    return read_text(task.folder / path).find("__CUDACC_DEBUG__") != std::string::npos;
  });
}

Bytes preprocess_variant(const CompileTask& task, const Architecture& architecture,
                         const std::string& stem, const Variant& variant) {
  const std::string output = stem + "_variant.ii";
  run_tool(join({{task.settings.nvcc, "-ccbin", task.settings.nvcc_host_compiler},
                 variant.options,
                 suffix_macros(architecture),  // nvcc omits these macros with -E.
                 {"-Xcompiler", "@" + stem + ".options", "-Xcompiler", "-MF," + stem + "_variant.d",
                  "-arch=compute_" + architecture.name, "-E", stem + ".cu", "-o", output}}),
           task.folder);
  return take_source(task.folder / output);
}

/// Options that pin nvcc to the dialect of this machine's g++. The preprocessed source holds this
/// compiler's system headers, and variants may be built on a machine with another g++.
Arguments dialect_options(const CompileTask& task) {
  std::istringstream version(run_tool(
      {task.settings.nvcc_host_compiler, "-dumpfullversion", "-dumpversion"}, task.folder));
  int major = 0;
  int minor = 0;
  char dot = 0;
  version >> major >> dot >> minor;
  return {task.settings.options.standard, "-Xcudafe",
          fmt::format("--gnu_version={}{:02}00", major, minor)};
}

Recipe make_recipe(const CompileTask& task, const Architecture& architecture,
                   const std::string& stem) {
  const Settings& settings = task.settings;
  Recipe recipe{.nvcc = settings.nvcc,
                .host_compiler = settings.nvcc_host_compiler,
                .architecture = architecture.name,
                .source = take_source(task.folder / (stem + ".cpp1.ii")),
                .variants = variants_of(join({dialect_options(task), settings.options.nvcc}))};
  if (mentions_debug_macro(task, stem)) {
    const auto variant = std::ranges::find(recipe.variants, Cause::optimization, &Variant::cause);
    try {
      variant->source = preprocess_variant(task, architecture, stem, *variant);
    } catch (const ToolFailure&) {
      // The source does not preprocess with these options, for example because of an #error.
      recipe.variants.erase(variant);
    }
  }
  return recipe;
}

/// nvcc is given a file of warpdiff's that includes the source, and names that in its messages.
std::string in_terms_of_source(const std::string& output, const CompileTask& task) {
  static const std::regex wrapper(R"((\./)?\b(gpu_[0-9]+[af]?|nvcc_[0-9a-f]+)\.cu\b)");
  std::string text;
  for (const std::string& line : split_lines(output)) {
    // Conda's variables give nvcc a -ccbin too, under another name of the same compiler.
    if (line.find("redefinition for option 'compiler-bindir'") != std::string::npos) {
      continue;
    }
    std::smatch found;
    if (!std::regex_search(line, found, wrapper) || found.prefix().str().ends_with('/')) {
      text += line + '\n';
    } else if (!found.prefix().str().ends_with(" from ")) {
      text += found.prefix().str() + task.source.string() + found.suffix().str() + '\n';
    }
  }
  return text;
}

}  // namespace

std::string run_nvcc(const CompileTask& task, const Arguments& command) {
  try {
    return in_terms_of_source(run_tool(command, task.folder), task);
  } catch (const ToolFailure& failure) {
    std::string output = in_terms_of_source(failure.output(), task);
    // Only the first matching hint is given, because its mistake often causes the other errors too.
    const auto* hint = std::ranges::find_if(
        hints, [&](const Hint& each) { return output.find(each.in_error) != std::string::npos; });
    if (hint != hints.end()) {
      output += fmt::format("warpdiff: {}\n", hint->advice);
    }
    throw ToolFailure(failure.what(), output);
  }
}

std::string response_file(const Arguments& arguments) {
  std::ostringstream text;
  for (const std::string& argument : arguments) {
    text << std::quoted(argument) << '\n';
  }
  return text.str();
}

Arguments nvcc_command(const Settings& settings) {
  return join({{settings.nvcc, "-ccbin", settings.nvcc_host_compiler, settings.options.standard,
                "-Wno-deprecated-gpu-targets"},
               has_nvcc_option(settings.options.nvcc, "-G") ? Arguments{} : Arguments{"-lineinfo"},
               settings.options.nvcc});
}

Arguments source_options(const Settings& settings) {
  // By default nvcc only warns of a call to host code, and silently empties the caller.
  const Arguments host_calls_are_errors = {"-Werror", "cross-execution-space-call", "--diag-error",
                                           "20011,20013,20014,20015"};
  // nvcc wrongly warns that `report = h.run(...)` discards a result. The warning for a result that
  // really is discarded has another number, and stays on.
  const Arguments no_false_warning = {"--diag-suppress", "2810"};
  return join({host_calls_are_errors, no_false_warning,
               settings.options.relocatable ? Arguments{"-rdc=true"} : Arguments{}});
}

GpuCode compile_for_gpu(const CompileTask& task, const Architecture& architecture) {
  const std::string stem = "gpu_" + architecture.name;
  GpuCode code;
  code.warnings = compile_ptx(task, architecture, stem);
  code.ptx = ptx::without_managed_memory(read_text(task.folder / (stem + ".ptx")));
  if (!task.settings.options.relocatable) {
    code.recipe = make_recipe(task, architecture, stem);
  }
  return code;
}

MachineCode assemble_for_gpu(const CompileTask& task, const Architecture& architecture,
                             const std::string& ptx) {
  const std::string stem = "program_" + architecture.name;
  write_text(task.folder / (stem + ".ptx"), ptx);
  MachineCode code;
  for (const Architecture& real : cubin_architectures(task.settings, architecture)) {
    const std::string cubin = fmt::format("{}_for_{}.cubin", stem, real.name);
    code.ptxas_logs[real.number] = run_nvcc(
        task,
        join({nvcc_command(task.settings),
              {"-Xptxas", "-v", "-arch=sm_" + real.name, "-cubin", stem + ".ptx", "-o", cubin}}));
    code.cubins.push_back({real.number, read_bytes(task.folder / cubin)});
  }
  code.warnings = warnings_in(code.ptxas_logs[architecture.number]);
  return code;
}

void add_warnings(const std::string& more, std::string& warnings) {
  if (warnings.find(more) == std::string::npos) {
    warnings += more;
  }
}

}  // namespace warpdiff::detail::tools
