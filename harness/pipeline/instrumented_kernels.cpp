#include "harness/pipeline/instrumented_kernels.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/names.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail::harness {
namespace {

using device::instrumentation::Purpose;

constexpr unsigned most_compiled_at_once = 8;

struct Cache {
  std::mutex mutex;
  std::map<std::pair<const Kernel*, Purpose>, device::InstrumentedKernel> kernels;

  [[nodiscard]] bool has(const Kernel& kernel, Purpose purpose) const {
    return kernels.contains({&kernel, purpose});
  }

  const device::InstrumentedKernel& add(const ptx::Module& module, const Build& build,
                                        const Kernel& kernel, Purpose purpose) {
    return kernels.try_emplace({&kernel, purpose}, module, build, kernel, purpose).first->second;
  }
};

/// The cache lasts as long as the process, as the images and kernels that it refers to do.
Cache& cache() {
  static auto& only = *new Cache;
  return only;
}

/// The job's kernel, then others of its build that are not instrumented yet. The list is short
/// enough to leave half of the cores to the emulator.
std::vector<const Kernel*> likely_kernels(const Job& job) {
  const std::size_t most = std::min(std::thread::hardware_concurrency() / 2, most_compiled_at_once);
  std::vector<const Kernel*> kernels{job.kernel};
  for (const Kernel& other : job.build->kernels) {
    if (kernels.size() < most && &other != job.kernel &&
        !cache().has(other, Purpose::check_accesses) && other.problem.empty()) {
      kernels.push_back(&other);
    }
  }
  return kernels;
}

}  // namespace

const device::InstrumentedKernel& instrumented_kernel(const Job& job, Purpose purpose) {
  const std::scoped_lock lock(cache().mutex);
  if (cache().has(*job.kernel, purpose)) {
    return cache().kernels.at({job.kernel, purpose});
  }
  return cache().add(ptx::Module(job.build->ptx), *job.build, *job.kernel, purpose);
}

std::vector<std::string> upcoming_ptx(const Job& job) {
  const std::scoped_lock lock(cache().mutex);
  std::vector<std::string> texts;
  if (cache().has(*job.kernel, Purpose::check_accesses)) {
    return texts;
  }
  try {
    const ptx::Module module(job.build->ptx);
    for (const Kernel* kernel : likely_kernels(job)) {
      texts.push_back(cache().add(module, *job.build, *kernel, Purpose::check_accesses).code().ptx);
    }
  } catch (const Error&) {
    // instrumented_kernel() throws the same error later, and its caller reports it.
  }
  return texts;
}

std::vector<SourcePlace> places_of(std::span<const device::instrumentation::SourceLine> lines,
                                   const Image& image) {
  std::vector<SourcePlace> places;
  for (const device::instrumentation::SourceLine& line : lines) {
    // The two compilers may spell one path differently.
    const auto path = std::filesystem::path(line.file).lexically_normal();
    for (const auto& [file, text] : image.sources) {
      if (std::filesystem::path(file).lexically_normal() == path) {
        const auto index = static_cast<std::size_t>(line.line) - 1;
        places.push_back(
            {.file = file, .line = line.line, .text = index < text.size() ? text[index] : ""});
        break;
      }
    }
  }
  if (places.empty() && !lines.empty()) {
    places.push_back({.file = lines.front().file, .line = lines.front().line});
  }
  return places;
}

std::string bare_name(const device::instrumentation::WatchedVariable& variable) {
  const std::string name = function_name(variable.symbol);
  return name.substr(name.rfind(':') + 1);
}

Access access_of(const device::GpuThread& thread, const device::instrumentation::Site& site,
                 const Job& job) {
  Access access{.operation = site.operation,
                .block = emu::index_at(thread.block, job.shape.grid),
                .thread = emu::index_at(thread.thread, job.shape.block)};
  if (const std::vector<SourcePlace> places = places_of(site.lines, *job.image); !places.empty()) {
    access.place = places.front();
    access.callers.assign(places.begin() + 1, places.end());
  }
  return access;
}

}  // namespace warpdiff::detail::harness
