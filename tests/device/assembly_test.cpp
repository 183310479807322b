// ptxas must accept the instrumented form of every kernel that the build has made PTX for.

#include <gmock/gmock.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "core/os/files.hpp"
#include "core/os/process.hpp"
#include "core/ptx/reach.hpp"
#include "device/instrument/instrument.hpp"

namespace warpdiff::detail::device::instrumentation {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> built_ptx_files() {
  std::set<fs::path> files;
  for (const char* part : {"examples", "tests"}) {
    for (const auto& entry : fs::recursive_directory_iterator(
             fs::path(BUILD_FOLDER) / part, fs::directory_options::skip_permission_denied)) {
      // Skip each source's own PTX: the program's PTX repeats it, and with -rdc only that is
      // complete. Skip the sources that the compile step must reject, too.
      if (entry.path().extension() == ".ptx" && !entry.path().stem().string().starts_with("gpu_") &&
          std::ranges::count(entry.path(), "rejected") == 0) {
        files.insert(entry.path());
      }
    }
  }
  return files;
}

struct InstrumentedSample {
  std::string description;
  std::string target;
  std::string ptx;
};

/// One sample for each distinct kernel. Purpose::log_writes is used, since its code includes all
/// the code of Purpose::check_accesses.
std::vector<InstrumentedSample> all_instrumented_kernels() {
  std::vector<InstrumentedSample> instrumented_kernels;
  std::set<std::string> seen;
  for (const fs::path& file : built_ptx_files()) {
    const std::string text = read_text(file);
    const ptx::Module module(text);
    for (const auto& [name, function] : module.functions()) {
      if (function.is_entry && seen.insert(reach_of(module, function).canonical_text).second) {
        // One wgmma can need more registers than the default.
        const int registers = text.find("wgmma") != std::string::npos ? 255 : fewest_registers;
        instrumented_kernels.push_back(
            {std::string(name) + " of " + file.string(), std::string(module.target().front().text),
             instrument(module, name, Purpose::log_writes, registers).ptx});
      }
    }
  }
  return instrumented_kernels;
}

TEST(Assembly, AcceptsEveryInstrumentedKernel) {
  const std::vector<InstrumentedSample> instrumented_kernels = all_instrumented_kernels();
  EXPECT_THAT(instrumented_kernels,
              testing::Contains(testing::Field(&InstrumentedSample::description,
                                               testing::HasSubstr("library_kernels"))));
  const fs::path folder = fs::path(BUILD_FOLDER) / "assembly_test.scratch";
  fs::create_directories(folder);
  tbb::parallel_for(std::size_t{0}, instrumented_kernels.size(), [&](std::size_t index) {
    const InstrumentedSample& kernel = instrumented_kernels[index];
    const std::string file = std::to_string(index) + ".ptx";
    write_text(folder / file, kernel.ptx);
    try {
      // Without optimisation, ptxas takes a fraction of the time.
      run_tool({PTXAS, "-O0", "-arch", kernel.target, "-o", file + ".o", file}, folder);
    } catch (const ToolFailure& failure) {
      ADD_FAILURE() << kernel.description << ":\n" << failure.output();
    }
  });
  fs::remove_all(folder);
}

}  // namespace
}  // namespace warpdiff::detail::device::instrumentation
