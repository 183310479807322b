#include "harness/pipeline/instrumented_kernels.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <thread>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/names.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail::harness {
namespace {

using device::instrumentation::Purpose;

constexpr unsigned most_compiled_at_once = 8;

/// The cache lasts as long as the process, as its kernels do. It needs no lock, since launches are
/// checked one at a time, and a launch's own thread uses it only after its GPU thread has ended.
auto& cache() {
  static auto& only = *new std::map<std::pair<const Kernel*, Purpose>, device::InstrumentedKernel>;
  return only;
}

const device::InstrumentedKernel& instrument(const ptx::Module& module, const Build& build,
                                             const Kernel& kernel, Purpose purpose) {
  return cache().try_emplace({&kernel, purpose}, module, build, kernel, purpose).first->second;
}

}  // namespace

const device::InstrumentedKernel& instrumented_kernel(const Job& job, Purpose purpose) {
  const auto known = cache().find({job.kernel, purpose});
  return known != cache().end()
             ? known->second
             : instrument(ptx::Module(job.build->ptx), *job.build, *job.kernel, purpose);
}

std::vector<std::string> upcoming_ptx(const Job& job) {
  constexpr Purpose purpose = Purpose::check_accesses;
  std::vector<std::string> texts;
  // The driver compiles upcoming PTX with its linker, which aligns dynamic shared memory only to 16
  // bytes. That is too little for the async proxy.
  if (cache().contains({job.kernel, purpose}) || job.kernel->uses_async_proxy) {
    return texts;
  }
  // The driver compiles these in parallel, and half of the cores are left to the emulator.
  const std::size_t most = std::min(std::thread::hardware_concurrency() / 2, most_compiled_at_once);
  try {
    const ptx::Module module(job.build->ptx);
    texts.push_back(instrument(module, *job.build, *job.kernel, purpose).code().ptx);
    for (const Kernel& other : job.build->kernels) {
      if (texts.size() < most && !cache().contains({&other, purpose}) && other.problem.empty() &&
          !other.uses_async_proxy) {
        texts.push_back(instrument(module, *job.build, other, purpose).code().ptx);
      }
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
