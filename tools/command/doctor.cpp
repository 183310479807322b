#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include <warpdiff/options.hpp>

#include "core/model/options.hpp"
#include "device/client/live_gpu.hpp"
#include "device/driver_library.hpp"
#include "device/protocol/channel.hpp"
#include "tools/command/build.hpp"
#include "tools/command/subcommands.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The line that `warpdiff doctor` prints for a component that works, or that is optional and
/// absent. For a broken component, the examine_ functions throw instead.
struct Diagnosis {
  std::string text;
  bool is_absent = false;
};

Diagnosis examine_installation() {
  return {fmt::format("{} in {}", WARPDIFF_VERSION,
                      find_installation().command.parent_path().parent_path().string())};
}

Diagnosis examine_settings() {
  return {fmt::format("WARPDIFF_GPU is {}", to_string(checked_options().gpu))};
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

/// Starts the worker only once for the three components that need it.
const device::GpuAvailability& gpu_availability() {
  static const device::GpuAvailability availability = device::LiveGpu().availability();
  return availability;
}

Diagnosis examine_worker() {
  const Arguments command = device::default_worker_command();
  if (command.empty()) {
    throw Error(device::no_worker);
  }
  if (gpu_availability().broken) {
    throw Error(gpu_availability().absence);
  }
  return {fmt::format("`{}` speaks version {} of the protocol", fmt::join(command, " "),
                      device::protocol_version)};
}

/// Asks the worker for the driver, because the worker may run on another machine.
Diagnosis examine_driver() {
  if (gpu_availability().gpu) {
    return {gpu_availability().gpu->driver};
  }
  return {.text = gpu_availability().absence == device::no_driver
                      ? fmt::format("{}; a GPU needs one from https://www.nvidia.com/drivers",
                                    device::no_driver)
                      : "the worker reaches none that gives a GPU; see what nvidia-smi says",
          .is_absent = true};
}

Diagnosis examine_gpu() {
  if (const std::optional<device::GpuIdentity> gpu = gpu_availability().gpu) {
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

struct Component {
  std::string_view name;
  Diagnosis (*examine)();
};

constexpr std::array components = {
    Component{"warpdiff", examine_installation},
    Component{"settings", examine_settings},
    Component{"compiler", examine_compiler},
    Component{"toolkit", examine_toolkit},
    Component{"cache", examine_cache},
    Component{"debugger", examine_debugger},
    Component{"worker", examine_worker},
    Component{"driver", examine_driver},
    Component{"GPU", examine_gpu},
};

}  // namespace

ExitStatus run_doctor() {
  ExitStatus status = ExitStatus::clean;
  for (const Component& component : components) {
    const auto print = [&](std::string_view state, std::string_view text) {
      fmt::print("{:<7} {:<9} {}\n", state, component.name, text);
    };
    try {
      const Diagnosis diagnosis = component.examine();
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

}  // namespace warpdiff::detail::tools
