#include "device/client/session.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <iterator>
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

/// The value of CUDA_VISIBLE_DEVICES that selects the GPU that CTest gave this test, if any.
/// CTest's id is an index into the visible devices. Throws Error if there is no such device.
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
  for (const int end : ends) {
    constexpr int buffer_bytes = 4 << 20;  // The system may grant less, which is only slower.
    ::setsockopt(end, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
  }
  near_end = FileDescriptor(ends[0]);
  return FileDescriptor(ends[1]);
}

Arguments worker_environment() {
  const std::optional<std::string> gpu = gpu_from_ctest();
  return gpu ? with_variable("CUDA_VISIBLE_DEVICES", *gpu) : own_environment();
}

/// The assumed speed of copies. Any real bus is far faster, so only a stuck worker times out.
constexpr double slowest_bytes_per_second = 100e6;

constexpr std::size_t most_kept_payload = std::size_t{128} << 20;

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

/// Leaves out the code of modules whose checksums are in `sent`, and adds the others to `sent`.
Request make_request(const Job& job, const GpuSettings& settings, int gpu_architecture,
                     std::set<std::uint64_t>& sent) {
  const Cubin* cubin = select_cubin(*job.build, gpu_architecture);
  const ByteView code = cubin != nullptr ? ByteView(cubin->code) : bytes_of(job.build->ptx);
  Request request{
      .module = checksum(code),
      .architectures = architectures_of(*job.build),
      .kernel_symbol = job.kernel->gpu_symbol,
      .shape = job.shape,
      .arguments = job.arguments,
      .memory = initial_memory(job),
      .restored_symbols = restored_symbols(job),
      .settings = {.timeout = settings.timeout > 0 ? settings.timeout : for_ever.count(),
                   .runs = std::max(settings.runs, 1),
                   .stack_bytes = job.stack_bytes > default_stack_bytes
                                      ? job.stack_bytes + settings.stack_bytes
                                      : settings.stack_bytes,
                   .residence = settings.residence},
      .cooperative = job.cooperative,
      .may_have_tensor_maps = job.kernel->uses_async_proxy};
  std::ranges::transform(job.regions, std::back_inserter(request.placements), placement_of);
  if (sent.insert(request.module).second) {
    request.code.assign(code.begin(), code.end());
  }
  for (const std::string& ptx : settings.upcoming) {
    if (sent.insert(checksum(bytes_of(ptx))).second) {
      request.settings.upcoming.push_back(ptx);
    }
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
Bytes await_answer(const Channel& channel, Seconds silence, Seconds allowed, Bytes storage) {
  for (Seconds worked(0); worked < allowed; worked += heartbeat_interval) {
    Message message = channel.receive_any({MessageKind::working, MessageKind::answer}, silence,
                                          std::move(storage));
    storage = std::move(message.payload);
    if (message.kind == MessageKind::answer) {
      return storage;
    }
  }
  throw LinkError(fmt::format("it was still at work after {:.3g} seconds", allowed.count()));
}

}  // namespace

Bytes lone_request(const Job& job, int gpu_architecture) {
  std::set<std::uint64_t> sent;
  const Bytes payload = encode_request(make_request(job, {}, gpu_architecture, sent), {});
  Bytes message = message_header(MessageKind::request, payload);
  message.insert(message.end(), payload.begin(), payload.end());
  return message;
}

Session::Session(const std::vector<std::string>& command, Seconds patience) : patience_(patience) {
  const FileDescriptor input = connect_to(to_worker_);
  const FileDescriptor output = connect_to(from_worker_);
  Arguments variables = worker_environment();
  // The worker is long-lived, and must not hold the program's own pipes open.
  pid_ = start_process(command,
                       {.streams = {{STDIN_FILENO, input.get()}, {STDOUT_FILENO, output.get()}},
                        .closes_other_files = true,
                        .variables = argument_pointers(variables).data()});
}

Session::~Session() {
  // A worker behind a wrapper such as ssh cannot be killed, but exits when its input closes.
  to_worker_ = FileDescriptor();
  if (has_worker()) {
    ::kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  }
}

bool Session::has_worker() {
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

const GpuAvailability& Session::greet() {
  try {
    hello_ = decode_hello(channel().receive(MessageKind::hello, patience_));
    return hello_;
  } catch (const std::runtime_error& error) {
    fail(error);
  }
}

GpuAnswer Session::run(const Job& job, const GpuSettings& settings) {
  const Request request =
      make_request(job, settings, hello_.gpu.value().target.architecture, modules_);
  const Seconds silence = std::min(patience_, longest_silence);
  try {
    if (!has_worker()) {
      throw LinkError("it is gone");
    }
    channel().send(MessageKind::request, encode_request(request, baselines_), silence);
    const Memory likely = std::exchange(baselines_, {}).likely_result(request);
    channel().receive(MessageKind::working, silence);
    busy_ = true;
    payload_ =
        await_answer(channel(), silence, patience_ + working_time(request), std::move(payload_));
    GpuAnswer answer = decode_answer(payload_, likely);
    if (payload_.capacity() > most_kept_payload) {
      payload_ = Bytes();
    }
    baselines_ = Baselines(request, answer);
    busy_ = false;
    return answer;
  } catch (const std::runtime_error& error) {
    fail(error);
  }
}

void Session::fail(const std::exception& error) {
  // A process closes its descriptors a little before it can be waited for.
  for (int tries = 0; tries < 50 && has_worker(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  throw LinkError(status_ ? fmt::format("{} (it {})", error.what(), describe_ending(*status_))
                          : error.what());
}

}  // namespace warpdiff::detail::device
