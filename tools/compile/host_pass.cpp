#include "tools/compile/host_pass.hpp"

#include <fmt/core.h>

#include "core/os/files.hpp"
#include "tools/compile/host_binding.hpp"
#include "tools/compile/prologues.hpp"

namespace warpdiff::detail {
namespace {

/// They follow the user's flags, and so win over them.
Arguments required_flags() {
  return {
      // The layouts of types are read from this object's own debug information.
      "-g2",
      "-gno-split-dwarf",
      "-fno-debug-types-section",
      "-fno-lto",

      // A call of the runtime finds its line on the stack.
      "-fno-optimize-sibling-calls",
      "-fasynchronous-unwind-tables",

      // Kernels are identified by typeid, and misuse is an exception.
      "-frtti",
      "-fexceptions",

      // Host branches must round as the emulator does.
      "-ffp-contract=off",

      "-fPIC",

      // nvcc has judged the source already, and knows CUDA's pragmas.
      "-w",
      "-Wno-narrowing",
      "-fpermissive",
  };
}

constexpr std::string_view embedding = R"(
  .section .rodata
  .balign 16
  .globl {0}
  .hidden {0}
  .type {0}, @object
{0}:
  .incbin "embedded.bin"
  .size {0}, . - {0}
  .section .note.GNU-stack, "", @progbits
)";

}  // namespace

void compile_for_host(const Task& task, const Unit& host, const HostRewrite& rewrite) {
  write_text(task.folder / "host.ii", rewrite_for_host(host, rewrite));
  const Arguments compiler = join(
      {{task.settings.cxx, task.settings.standard}, task.settings.host_options, required_flags()});
  run_tool(join({compiler, {"-S", "host.ii", "-o", "host.s"}}), task.folder);
  write_text(task.folder / "host.s", with_probes_in_prologues(read_text(task.folder / "host.s")));
  run_tool(join({compiler, {"-c", "host.s", "-o", output::host_object}}), task.folder);
  std::filesystem::remove(task.folder / "host.s");
  rename_runtime_calls(task);
}

void embed_image(const Task& task, const Image& image) {
  write_bytes(task.folder / "embedded.bin", encode_image(image));
  write_text(task.folder / "embedded.s", fmt::format(embedding, task.image_symbol));
  run_tool({task.settings.cxx, "-c", "embedded.s", "-o", output::image_object}, task.folder);
}

}  // namespace warpdiff::detail
