#include "tools/command/doctor.hpp"

#include <fmt/format.h>

#include <array>

#include <warpdiff/options.hpp>

#include "core/model/options.hpp"
#include "core/os/process.hpp"
#include "device/client/live_gpu.hpp"
#include "device/client/worker_command.hpp"
#include "device/driver_library.hpp"
#include "device/protocol/channel.hpp"
#include "tools/command/cache.hpp"
#include "tools/command/installation.hpp"
#include "tools/command/toolchain.hpp"

namespace warpdiff::detail {
namespace {

/// A part that works, or that is absent and can be done without. A broken one throws.
struct Diagnosis {
  std::string text;
  bool is_absent = false;
};

Diagnosis examine_installation() {
  return {fmt::format("{} in {}", WARPDIFF_VERSION,
                      find_installation().command.parent_path().parent_path().string())};
}

Diagnosis examine_settings() {
  const Options options;
  validate(options);
  return {fmt::format("WARPDIFF_GPU is {}", to_string(options.gpu))};
}

Diagnosis examine_compiler() {
  const HostCompiler host = find_host_compiler("");
  return {fmt::format("GCC {}, {}", host.version, host.cxx.string())};
}

Diagnosis examine_toolkit() {
  const Toolkit toolkit = find_toolkit(find_host_compiler(""));
  return {fmt::format("CUDA {}, {}", toolkit.version, toolkit.nvcc.string())};
}

Diagnosis examine_cache() {
  return {cache_folder()};
}

Diagnosis examine_debugger() {
  if (const std::optional<std::filesystem::path> gdb = find_program("gdb")) {
    return {*gdb};
  }
  return {.text = "`warpdiff run --debug` needs gdb: apt-get install gdb", .is_absent = true};
}

Diagnosis examine_worker() {
  const Arguments command = default_worker_command();
  if (command.empty()) {
    throw Error(no_worker);
  }
  if (const GpuAvailability probe = LiveGpu::shared().availability(); probe.broken) {
    throw Error(probe.absence);
  }
  return {fmt::format("`{}` speaks version {} of the protocol", fmt::join(command, " "),
                      protocol_version)};
}

/// It is the worker's driver that counts, which may be another machine's.
Diagnosis examine_driver() {
  const GpuAvailability probe = LiveGpu::shared().availability();
  if (probe.gpu) {
    return {probe.gpu->driver};
  }
  return {.text = probe.absence == no_driver
                      ? fmt::format("{}; a GPU needs one from https://www.nvidia.com/drivers",
                                    no_driver)
                      : "the worker reaches none that gives a GPU; see what nvidia-smi says",
          .is_absent = true};
}

Diagnosis examine_gpu() {
  if (const std::optional<GpuIdentity> gpu = LiveGpu::shared().availability().gpu) {
    return {fmt::format("{} (sm_{})", gpu->target.name, gpu->target.architecture)};
  }
  constexpr std::string_view cure =
      "WARPDIFF_WORKER=\"ssh HOST warpdiff-worker\" borrows another machine's";
  const GpuMode mode = default_gpu_mode();
  if (mode == GpuMode::require || mode == GpuMode::record) {
    throw Error(fmt::format("WARPDIFF_GPU is {}, and there is no GPU; {}", to_string(mode), cure));
  }
  return {.text = fmt::format("no GPU, so the emulator runs alone or against recordings; {}", cure),
          .is_absent = true};
}

struct Part {
  std::string_view name;
  Diagnosis (*examine)();
};

constexpr std::array parts = {
    Part{"warpdiff", examine_installation},
    Part{"settings", examine_settings},
    Part{"compiler", examine_compiler},
    Part{"toolkit", examine_toolkit},
    Part{"cache", examine_cache},
    Part{"debugger", examine_debugger},
    Part{"worker", examine_worker},
    Part{"driver", examine_driver},
    Part{"GPU", examine_gpu},
};

}  // namespace

ExitStatus run_doctor() {
  ExitStatus status = ExitStatus::clean;
  for (const Part& part : parts) {
    const auto print = [&](std::string_view state, std::string_view text) {
      fmt::print("{:<7} {:<9} {}\n", state, part.name, text);
    };
    try {
      const Diagnosis diagnosis = part.examine();
      print(diagnosis.is_absent ? "absent" : "ok", diagnosis.text);
    } catch (const ToolFailure& failure) {
      print("BROKEN", fmt::format("{}:\n{}", failure.what(), failure.output()));
      status = ExitStatus::bug;
    } catch (const std::exception& error) {
      print("BROKEN", error.what());
      status = ExitStatus::bug;
    }
  }
  return status;
}

}  // namespace warpdiff::detail
