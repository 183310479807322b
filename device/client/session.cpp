#include "device/client/session.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <optional>
#include <sstream>
#include <string_view>
#include <thread>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/serial.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail::device {
namespace {

/// CTest's first allocation of GPUs to this test, such as "id:1,slots:1;id:2,slots:1", or null.
const char* first_allocation() {
  const char* count = std::getenv("CTEST_RESOURCE_GROUP_COUNT");
  for (int group = 0; count != nullptr && group < std::atoi(count); ++group) {
    const std::string variable = fmt::format("CTEST_RESOURCE_GROUP_{}_GPUS", group);
    if (const char* allocation = std::getenv(variable.c_str())) {
      return allocation;
    }
  }
  return nullptr;
}

/// If CTest gave this test a resource of type `gpus`, the value of CUDA_VISIBLE_DEVICES that
/// selects that GPU. The resource's id counts among the devices that are already visible. Throws
/// Error if there is no such device.
std::optional<std::string> gpu_from_ctest() {
  const char* allocation = first_allocation();
  if (allocation == nullptr) {
    return std::nullopt;
  }
  constexpr std::string_view prefix = "id:";
  const std::string_view text = allocation;
  const std::string id(text.starts_with(prefix)
                           ? text.substr(prefix.size(), text.find(',') - prefix.size())
                           : std::string_view());
  if (id.empty() || id.find_first_not_of("0123456789") != std::string::npos) {
    throw Error(fmt::format("CTest gave the GPU `{}`, whose id is not a device's number", text));
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) {
    return id;
  }
  std::istringstream devices(visible);
  std::string device;
  for (int number = 0; std::getline(devices, device, ','); ++number) {
    if (std::to_string(number) == id) {
      return device;
    }
  }
  throw Error(fmt::format("CTest gave GPU number {}, and CUDA_VISIBLE_DEVICES is only \"{}\"", id,
                          visible));
}

/// Makes a connected pair of sockets, stores one in `near_end`, and returns the other.
FileDescriptor connect_to(FileDescriptor& near_end) {
  std::array<int, 2> ends{};
  check_system(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  near_end = FileDescriptor(ends[0]);
  return FileDescriptor(ends[1]);
}

Arguments worker_environment() {
  Arguments variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  if (const std::optional<std::string> gpu = gpu_from_ctest()) {
    const std::string start = "CUDA_VISIBLE_DEVICES=";
    std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(start); });
    variables.push_back(start + *gpu);
  }
  return variables;
}

/// Far slower than any real bus, so that only a stuck worker runs out of time.
constexpr double slowest_bytes_per_second = 100e6;

/// After its hello, a worker that is silent for this long is taken to be behind a dead link.
constexpr Seconds longest_silence(20);

std::string architectures_of(const Build& build) {
  std::string cubins;
  for (const Cubin& cubin : build.cubins) {
    cubins += fmt::format("sm_{}, ", cubin.architecture);
  }
  return fmt::format("{}PTX for compute_{}", cubins, build.architecture);
}

Placement placement_of(const Region& region) {
  if (region.variable != nullptr) {
    return {.name = region.name, .symbol = region.variable->gpu_symbol};
  }
  return {.name = region.name, .address = region.address};
}

std::vector<std::string> restored_symbols(const Job& job) {
  std::vector<std::string> symbols;
  for (const std::size_t index : job.kernel->variables) {
    const Variable& variable = job.build->variables.at(index);
    if (variable.writable && variable.holds_addresses && !variable.gpu_symbol.empty()) {
      symbols.push_back(variable.gpu_symbol);
    }
  }
  return symbols;
}

GpuSettings with_defaults(const GpuSettings& settings) {
  return {
      .timeout = settings.timeout > 0 ? settings.timeout : std::numeric_limits<double>::infinity(),
      .runs = std::max(settings.runs, 1),
      .stack_bytes = settings.stack_bytes};
}

ByteView code_for(const Job& job, int gpu_architecture) {
  const Cubin* cubin = select_cubin(*job.build, gpu_architecture);
  return cubin != nullptr ? ByteView(cubin->code) : bytes_of(job.build->ptx);
}

Request request_without_code(const Job& job, const GpuSettings& settings, ByteView code) {
  Request request{.module = checksum(code),
                  .architectures = architectures_of(*job.build),
                  .kernel_symbol = job.kernel->gpu_symbol,
                  .shape = job.shape,
                  .arguments = job.arguments,
                  .memory = initial_memory(job),
                  .restored_symbols = restored_symbols(job),
                  .settings = with_defaults(settings),
                  .cooperative = job.cooperative};
  for (const Region& region : job.regions) {
    request.placements.push_back(placement_of(region));
  }
  return request;
}

/// The longest that a healthy worker spends on a request's kernels and copies.
Seconds working_time(const Request& request) {
  double bytes = 0;
  for (const Contents& contents : request.memory) {
    bytes += static_cast<double>(contents.size());
  }
  const Seconds one_run(request.settings.timeout + bytes / slowest_bytes_per_second);
  return one_run * request.settings.runs;
}

/// Time is measured by counting the worker's heartbeats, so time that this process spends stopped
/// in a debugger does not count against the worker.
Bytes await_answer(const Channel& channel, Seconds silence, Seconds allowed) {
  for (Seconds worked(0); worked < allowed; worked += heartbeat_interval) {
    Message message = channel.receive_any({MessageKind::working, MessageKind::answer}, silence);
    if (message.kind == MessageKind::answer) {
      return std::move(message.payload);
    }
  }
  throw LinkError(fmt::format("it was still at work after {:.3g} seconds", allowed.count()));
}

}  // namespace

WorkerProcess::WorkerProcess(const std::vector<std::string>& command) {
  const FileDescriptor input = connect_to(to_worker_);
  const FileDescriptor output = connect_to(from_worker_);
  Arguments variables = worker_environment();
  // The worker is long-lived, and must not hold the program's own pipes open.
  pid_ = start_process(command,
                       {.streams = {{STDIN_FILENO, input.get()}, {STDOUT_FILENO, output.get()}},
                        .closes_other_files = true,
                        .variables = argument_pointers(variables).data()});
}

WorkerProcess::~WorkerProcess() {
  // A worker behind a wrapper such as ssh is not our child. It exits when its input closes.
  to_worker_ = FileDescriptor();
  if (is_running()) {
    ::kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  }
}

bool WorkerProcess::is_running() {
  if (status_) {
    return false;
  }
  int status = 0;
  const pid_t ended = ::waitpid(pid_, &status, WNOHANG);
  if (ended == pid_) {
    status_ = status;
  }
  return ended == 0;
}

std::optional<std::string> WorkerProcess::ending() {
  // A process closes its descriptors a little before it can be waited for.
  for (int tries = 0; tries < 50 && is_running(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return status_ ? std::optional(describe_ending(*status_)) : std::nullopt;
}

Bytes lone_request(const Job& job, int gpu_architecture) {
  const ByteView code = code_for(job, gpu_architecture);
  Request request = request_without_code(job, {.timeout = 0, .runs = 1}, code);
  request.code.assign(code.begin(), code.end());
  const Bytes payload = encode_request(request, {});
  Bytes message = message_header(MessageKind::request, payload);
  message.insert(message.end(), payload.begin(), payload.end());
  return message;
}

const GpuAvailability& Session::greet() {
  try {
    hello_ = decode_hello(process_.channel().receive(MessageKind::hello, patience_));
    return hello_;
  } catch (const std::runtime_error& error) {
    fail(error);
  }
}

GpuAnswer Session::run(const Job& job, const GpuSettings& settings) {
  const Request request = make_request(job, settings);
  const Channel channel = process_.channel();
  const Seconds silence = std::min(patience_, longest_silence);
  try {
    if (!process_.is_running()) {
      throw LinkError("it is gone");
    }
    channel.send(MessageKind::request, encode_request(request, baselines_), silence);
    const Memory likely = std::exchange(baselines_, {}).likely_result(request);
    channel.receive(MessageKind::working, silence);
    busy_ = true;
    const Bytes payload = await_answer(channel, silence, patience_ + working_time(request));
    GpuAnswer answer = decode_answer(payload, likely);
    baselines_ = Baselines(request, answer);
    busy_ = false;
    return answer;
  } catch (const std::runtime_error& error) {
    fail(error);
  }
}

Request Session::make_request(const Job& job, const GpuSettings& settings) {
  const ByteView code = code_for(job, hello_.gpu.value().target.architecture);
  Request request = request_without_code(job, settings, code);
  if (modules_.insert(request.module).second) {
    request.code.assign(code.begin(), code.end());
  }
  for (const std::string& ptx : settings.upcoming) {
    if (modules_.insert(checksum(bytes_of(ptx))).second) {
      request.settings.upcoming.push_back(ptx);
    }
  }
  return request;
}

void Session::fail(const std::exception& error) {
  const std::optional<std::string> ending = process_.ending();
  throw LinkError(ending ? fmt::format("{} (it {})", error.what(), *ending) : error.what());
}

}  // namespace warpdiff::detail::device
