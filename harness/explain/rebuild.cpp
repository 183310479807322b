#include "harness/explain/explain.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <map>
#include <variant>

#include "core/os/files.hpp"
#include "core/os/process.hpp"
#include "core/ptx/link.hpp"
#include "harness/report/escaping.hpp"

namespace warpdiff::detail::harness {
namespace {

namespace fs = std::filesystem;

bool can_run(const std::string& program) {
  return access(program.c_str(), X_OK) == 0;
}

/// The nvcc that built the program, or else the nvcc on the PATH. It must be of the same release,
/// or the experiment would change two things at once.
Arguments find_nvcc(const Image& image, const Recipe& recipe, const fs::path& folder) {
  const std::string nvcc = can_run(recipe.nvcc) ? recipe.nvcc : "nvcc";
  const std::string release = image.nvcc_version.substr(0, image.nvcc_version.rfind('.'));
  if (run_tool({nvcc, "--version"}, folder).find(fmt::format("release {},", release)) ==
      std::string::npos) {
    throw Error(fmt::format("{} is not of release {}, which built the test", nvcc, release));
  }
  return join(
      {{nvcc},
       can_run(recipe.host_compiler) ? Arguments{"-ccbin", recipe.host_compiler} : Arguments{}});
}

Build compile_variant(const Image& image, const Build& build, const Variant& variant,
                      int gpu_architecture) {
  const Recipe& recipe = build.recipe;
  const ScratchFolder scratch;
  const fs::path& folder = scratch.path();
  const Arguments nvcc = join({find_nvcc(image, recipe, folder), variant.options, {"-w"}});

  // The extension tells nvcc that the source is preprocessed.
  write_bytes(folder / "variant.cup", variant.source.empty() ? recipe.source : variant.source);
  run_tool(join({nvcc, {"-arch=compute_" + recipe.architecture, "-ptx", "variant.cup"}}), folder);
  Build rebuilt{.architecture = build.architecture,
                .ptx = with_private_names_of(
                    build.ptx, ptx::without_managed_memory(read_text(folder / "variant.ptx"))),
                .variables = build.variables};

  if (const Cubin* usual = select_cubin(build, gpu_architecture)) {
    const std::string target = usual->architecture == build.architecture
                                   ? recipe.architecture
                                   : std::to_string(usual->architecture);
    write_text(folder / "variant.ptx", rebuilt.ptx);
    run_tool(join({nvcc, {"-arch=sm_" + target, "-cubin", "variant.ptx", "-o", "variant.cubin"}}),
             folder);
    rebuilt.cubins.push_back({usual->architecture, read_bytes(folder / "variant.cubin")});
  }
  return rebuilt;
}

/// The first mangled namespace name that starts with `marker`, including its length prefix, which
/// always has two digits. Empty if there is none.
std::string private_namespace(std::string_view ptx, std::string_view marker) {
  constexpr std::size_t length_digits = 2;
  for (std::size_t at = ptx.find(marker, length_digits); at != std::string_view::npos;
       at = ptx.find(marker, at + 1)) {
    const std::string_view rest = ptx.substr(at - length_digits);
    std::size_t length = 0;
    if (std::from_chars(rest.data(), &rest[length_digits], length).ptr == &rest[length_digits]) {
      return std::string(rest.substr(0, length_digits + length));
    }
  }
  return {};
}

}  // namespace

const Build& rebuild(const Image& image, const Build& build, const Variant& variant,
                     int gpu_architecture) {
  // Each variant has its build, or the reason why it has none. Launches are checked one at a time,
  // so this needs no lock.
  static auto& cache = *new std::map<const Variant*, std::variant<std::string, Build>>;
  if (!cache.contains(&variant)) {
    try {
      cache.emplace(&variant, compile_variant(image, build, variant, gpu_architecture));
    } catch (const ToolFailure& failure) {
      const std::string& output = failure.output();
      cache.emplace(&variant,
                    fmt::format("{}: {}", failure.what(), output.substr(0, output.find('\n'))));
    } catch (const Error& error) {
      cache.emplace(&variant, std::string(error.what()));
    }
  }
  if (const auto* reason = std::get_if<std::string>(&cache.at(&variant))) {
    throw Error(*reason);
  }
  return std::get<Build>(cache.at(&variant));
}

std::string with_private_names_of(std::string_view original, std::string ptx) {
  for (const std::string_view marker : {"_GLOBAL__N__", "_INTERNAL_"}) {
    const std::string wanted = private_namespace(original, marker);
    const std::string found = private_namespace(ptx, marker);
    if (!wanted.empty() && !found.empty()) {
      ptx = replaced(ptx, found, wanted);
    }
  }
  return ptx;
}

}  // namespace warpdiff::detail::harness
