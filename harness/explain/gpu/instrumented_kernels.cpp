#include "harness/explain/gpu/instrumented_kernels.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include <warpdiff/error.hpp>

namespace warpdiff::detail {
namespace {

using instrumentation::Purpose;

constexpr unsigned most_compiled_at_once = 8;

struct Store {
  std::mutex mutex;
  std::map<std::pair<const Kernel*, Purpose>, InstrumentedKernel> instrumented_kernels;

  [[nodiscard]] bool has(const Kernel& kernel, Purpose purpose) const {
    return instrumented_kernels.contains({&kernel, purpose});
  }

  const InstrumentedKernel& add(const ptx::Module& module, const Build& build, const Kernel& kernel,
                                Purpose purpose) {
    return instrumented_kernels.try_emplace({&kernel, purpose}, module, build, kernel, purpose)
        .first->second;
  }
};

/// Images, and so their kernels, last as long as the process.
Store& store() {
  static auto& only = *new Store;
  return only;
}

/// The job's own, then others that have no instrumented kernel yet. Half of the cores are left to
/// the emulator.
std::vector<const Kernel*> likely_kernels(const Job& job) {
  const std::size_t most = std::min(std::thread::hardware_concurrency() / 2, most_compiled_at_once);
  std::vector<const Kernel*> kernels{job.kernel};
  for (const Kernel& other : job.build->kernels) {
    if (kernels.size() < most && &other != job.kernel &&
        !store().has(other, Purpose::check_accesses) && other.problem.empty()) {
      kernels.push_back(&other);
    }
  }
  return kernels;
}

}  // namespace

const InstrumentedKernel& instrumented_kernel(const Job& job, Purpose purpose) {
  const std::scoped_lock lock(store().mutex);
  if (store().has(*job.kernel, purpose)) {
    return store().instrumented_kernels.at({job.kernel, purpose});
  }
  return store().add(ptx::Module(job.build->ptx), *job.build, *job.kernel, purpose);
}

std::vector<std::string> upcoming_ptx(const Job& job) {
  const std::scoped_lock lock(store().mutex);
  std::vector<std::string> texts;
  if (store().has(*job.kernel, Purpose::check_accesses)) {
    return texts;
  }
  try {
    const ptx::Module module(job.build->ptx);
    for (const Kernel* kernel : likely_kernels(job)) {
      texts.push_back(store().add(module, *job.build, *kernel, Purpose::check_accesses).code().ptx);
    }
  } catch (const Error&) {
    // It is thrown again, and reported, when that instrumented kernel is to run.
  }
  return texts;
}

}  // namespace warpdiff::detail
