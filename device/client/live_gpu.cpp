#include "device/client/live_gpu.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"
#include "core/os/loaded_file.hpp"
#include "core/os/process.hpp"
#include "device/client/session.hpp"
#include "device/driver_library.hpp"

namespace warpdiff::detail::device {
namespace {

namespace fs = std::filesystem;

/// The real path of the file that holds this code: the shared library, or a program. The path is
/// kept in an array, which has no destructor, because a launch may come from a static destructor.
const char* own_file() noexcept {
  static const auto path = [] {
    static const char anchor = 0;
    const LoadedFile file = LoadedFile::holding(address_of(&anchor)).value_or(LoadedFile{});
    std::array<char, PATH_MAX> real{};
    return ::realpath(file.path.c_str(), real.data()) != nullptr ? real : decltype(real){};
  }();
  return path.data();
}
/// Resolves the path at load time: it may be relative, and a test may change directory.
[[maybe_unused]] const char* const file_at_load_time = own_file();

constexpr Seconds connecting_budget(10);

GpuAnswer failure(std::string reason) {
  return {.state = GpuAnswer::State::failed, .reason = std::move(reason)};
}

}  // namespace

std::vector<std::string> installed_worker() {
  const fs::path worker = fs::path(own_file()).parent_path().parent_path() / "bin/warpdiff-worker";
  std::error_code ignored;
  if (worker.is_absolute() && fs::exists(worker, ignored)) {
    return {worker.string()};
  }
  return {};
}

std::vector<std::string> default_worker_command() {
  const std::string setting = environment("WARPDIFF_WORKER");
  const ShellWords command = split_as_shell(setting);
  if (command.has_open_quote) {
    throw Error(fmt::format("warpdiff: WARPDIFF_WORKER leaves a quote open: {}", setting));
  }
  return command.words.empty() ? installed_worker() : command.words;
}

LiveGpu::LiveGpu(std::vector<std::string> command, std::chrono::duration<double> patience)
    : command_(std::move(command)), patience_(patience) {}

LiveGpu::LiveGpu() = default;
LiveGpu::~LiveGpu() = default;

void LiveGpu::end_idle_workers() {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    session_.reset();
    spare_.reset();
    keeps_spare_ = false;
  }
}

GpuAvailability LiveGpu::availability() {
  const std::scoped_lock lock(mutex_);
  return cached_availability();
}

std::vector<const Build*> LiveGpu::builds_to_try(const Image& image) {
  const std::optional<GpuIdentity> gpu = availability().gpu;
  const Build* build = gpu ? select_build(image, gpu->target.architecture) : nullptr;
  return build != nullptr ? std::vector{build} : std::vector<const Build*>();
}

GpuAnswer LiveGpu::run(const Job& job, const GpuSettings& settings) {
  const std::scoped_lock lock(mutex_);
  if (const GpuAvailability& found = cached_availability(); !found.gpu) {
    return {.state = found.broken ? GpuAnswer::State::failed : GpuAnswer::State::absent,
            .reason = found.absence};
  }
  GpuAnswer answer;
  try {
    answer = run_on_worker(job, settings);
  } catch (const LinkError& error) {
    answer = failure(fmt::format("the GPU worker was lost: {}; the next launch starts `{}` again",
                                 error.what(), fmt::join(*command_, " ")));
  } catch (const std::bad_alloc&) {
    answer = failure("the host has too little memory for the GPU's copy of the buffers");
  }
  if (ends_worker(answer)) {
    session_.reset();
    keeps_spare_ = keeps_spare_ || answer.outcome.has_value();
  }
  return answer;
}

const GpuAvailability& LiveGpu::cached_availability() {
  if (!availability_ || (availability_->broken && spent_connecting_ < connecting_budget)) {
    const auto start = std::chrono::steady_clock::now();
    availability_ = connect();
    spent_connecting_ += std::chrono::steady_clock::now() - start;
  }
  return *availability_;
}

/// Starts a worker. Afterwards `session_` is set if and only if the worker found a GPU.
GpuAvailability LiveGpu::connect() {
  session_.reset();
  if (!command_) {
    command_ = default_worker_command();
  }
  if (command_->empty()) {
    // A missing worker counts as broken only on a machine that has a driver.
    const bool has_driver = DriverLibrary().is_installed();
    return {.absence = has_driver ? no_worker : no_driver, .broken = has_driver};
  }
  try {
    std::optional<GpuAvailability> found = promote_spare();
    if (!found) {
      auto session = std::make_unique<Session>(*command_, patience_);
      found = session->greet();
      session_ = found->gpu ? std::move(session) : nullptr;
    }
    if (session_ && keeps_spare_) {
      start_spare();
    }
    return *found;
  } catch (const std::runtime_error& error) {
    return {.absence = fmt::format("the GPU worker `{}` could not be started: {}",
                                   fmt::join(*command_, " "), error.what()),
            .broken = true};
  }
}

/// Makes the spare worker the current one. A spare only saves time, so any failure is ignored and
/// the caller starts a new worker. For example, a GPU in exclusive mode refuses a spare.
std::optional<GpuAvailability> LiveGpu::promote_spare() {
  std::unique_ptr<Session> spare = std::move(spare_);
  try {
    if (spare && spare->has_worker()) {
      if (const GpuAvailability& found = spare->greet(); found.gpu) {
        session_ = std::move(spare);
        return found;
      }
    }
  } catch (const LinkError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

void LiveGpu::start_spare() {
  try {
    spare_ = std::make_unique<Session>(*command_, patience_);
  } catch (const std::runtime_error&) {
    keeps_spare_ = false;
  }
}

GpuAnswer LiveGpu::run_on_worker(const Job& job, const GpuSettings& settings) {
  if (session_) {
    try {
      return session_->run(job, settings);
    } catch (const LinkError&) {
      if (!session_->lost_while_idle()) {
        throw;
      }
    }
  }
  if (const GpuAvailability fresh = connect(); !fresh.gpu) {
    return failure(fresh.absence);
  }
  return session_->run(job, settings);
}

}  // namespace warpdiff::detail::device
