#include "harness/pipeline/cuda_gdb_script.hpp"

#include <fmt/core.h>

#include <set>

#include <warpdiff/error.hpp>

#include "core/os/files.hpp"
#include "core/os/standard_error.hpp"
#include "device/client/session.hpp"
#include "device/client/worker_command.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::string_view script_text = R"(file {worker:?}
set args < {launch} > /dev/null
set breakpoint pending on
break {kernel}
run
)";

void write_script(const Job& job, int gpu_architecture, const std::filesystem::path& script) {
  const std::vector<std::string> worker = installed_worker();
  if (worker.empty()) {
    throw Error(no_worker);
  }
  const std::filesystem::path launch = std::filesystem::path(script).replace_extension("launch");
  std::filesystem::create_directories(script.parent_path());
  write_bytes(launch, lone_request(job, gpu_architecture));
  write_text(script, fmt::format(script_text, fmt::arg("worker", worker.front()),
                                 fmt::arg("launch", shell_word(launch.string())),
                                 fmt::arg("kernel", job.kernel->gpu_symbol)));
}

}  // namespace

void save_for_cuda_gdb(const Job& job, int gpu_architecture, const std::filesystem::path& folder) {
  // Launches are checked one at a time.
  static auto& saved = *new std::set<std::filesystem::path>;
  try {
    const std::filesystem::path script =
        absolute(folder) / cuda_gdb_script({job.kernel->display_name, job.shape});
    if (saved.insert(script).second) {
      write_script(job, gpu_architecture, script);
    }
  } catch (const std::runtime_error& error) {
    print_to_stderr(fmt::format("warpdiff: the launch was not saved for cuda-gdb: {}\n",
                                printable(error.what())));
  }
}

}  // namespace warpdiff::detail
