// warpdiff-worker: runs launches on the GPU for the test program at the other end of its standard
// input and output.

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "core/os/files.hpp"
#include "device/driver_library.hpp"
#include "device/protocol/channel.hpp"
#include "device/protocol/messages.hpp"
#include "device/worker/runner.hpp"

namespace warpdiff::detail::device {
namespace {

/// Ends the process once the client is gone, even if the main thread is stuck.
///
/// PR_SET_PDEATHSIG would not work: it fires when the *thread* that started the worker ends, and
/// cannot see a client behind ssh. Both the link and the parent process are watched, because a fork
/// of the client can hold the link open.
[[noreturn]] void watch_client(pid_t parent) {
  constexpr int interval_ms = 100;
  pollfd link{.fd = STDIN_FILENO, .events = POLLRDHUP};
  while (true) {
    if (::poll(&link, 1, interval_ms) > 0 || ::getppid() != parent) {
      std::_Exit(EXIT_SUCCESS);
    }
  }
}

/// Sends `working` while a request is in progress, so that the client can tell a long launch from
/// a dead link. Its thread never ends, so a Heartbeat must never be destroyed.
class Heartbeat {
 public:
  explicit Heartbeat(Channel channel) : channel_(channel) {
    std::thread([this] { beat(); }).detach();
  }

  /// Sends the first `working` at once. Throws LinkError.
  void start() {
    const std::scoped_lock lock(mutex_);
    channel_.send(MessageKind::working, {}, for_ever);
    is_working_ = true;
  }

  /// After this returns, the caller may send on the channel again.
  void stop() {
    const std::scoped_lock lock(mutex_);
    is_working_ = false;
  }

 private:
  [[noreturn]] void beat() {
    try {
      while (true) {
        std::this_thread::sleep_for(heartbeat_interval);
        const std::scoped_lock lock(mutex_);
        if (is_working_) {
          channel_.send(MessageKind::working, {}, for_ever);
        }
      }
    } catch (const LinkError&) {
      std::_Exit(EXIT_FAILURE);
    }
  }

  Channel channel_;
  std::mutex mutex_;
  bool is_working_ = false;
};

/// Opens the GPU, if there is one, and runs requests on it. A failure is returned, not thrown.
class Service {
 public:
  GpuAvailability start() {
    try {
      return open_gpu();
    } catch (const std::exception& error) {
      return {.absence = fmt::format("the GPU cannot be used: {}", error.what()), .broken = true};
    }
  }

  GpuAnswer run(const Request& request) {
    try {
      return runner_.value().run(request);
    } catch (const std::exception& error) {
      return {.state = GpuAnswer::State::failed, .reason = error.what()};
    }
  }

 private:
  GpuAvailability open_gpu() {
    if (!library_.is_installed()) {
      return {.absence = no_driver};
    }
    CapturedOutput& output = output_.emplace();
    // With this variable set, launching a hung kernel would never return, and could not time out.
    ::unsetenv("CUDA_LAUNCH_BLOCKING");
    // The worker uses one stream, and each extra hardware queue takes time to create and destroy.
    ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", /*replace=*/0);
    const Driver& driver = driver_.emplace(Driver{library_});
    const CUresult result = driver.cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE) {
      return {.absence = "the NVIDIA driver finds no GPU"};
    }
    driver.check(result, "cuInit");
    return {.gpu = runner_.emplace(driver, output).identity()};
  }

  DriverLibrary library_;
  std::optional<CapturedOutput> output_;
  std::optional<Driver> driver_;
  std::optional<Runner> runner_;
};

void serve(const Channel& channel, Heartbeat& heartbeat, Service& service) {
  channel.send(MessageKind::hello, encode_hello(service.start()), for_ever);
  Baselines baselines;
  while (true) {
    Bytes payload = channel.receive(MessageKind::request, for_ever);
    heartbeat.start();
    // The payload and the baselines may be as large as the buffers, so free them before the launch.
    const Request request = decode_request(std::exchange(payload, {}), baselines);
    const Memory likely = std::exchange(baselines, {}).likely_result(request);
    const GpuAnswer answer = service.run(request);
    payload = encode_answer(answer, likely);
    heartbeat.stop();
    channel.send(MessageKind::answer, payload, for_ever);
    if (ends_worker(answer)) {
      return;
    }
    baselines = Baselines(request, answer);
  }
}

/// Exits without destroying the Service, since releasing GPU memory would wait for a hung kernel.
[[noreturn]] void run_worker() {
  // Each answer needs as much memory as the last, so what is freed is kept, up to this size.
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, 512 << 20);
  std::thread(watch_client, ::getppid()).detach();
  // The protocol uses a copy of descriptor 1, because the driver prints kernels' output there.
  const FileDescriptor output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  const Channel channel(STDIN_FILENO, output.get());
  Heartbeat heartbeat(channel);
  Service service;
  try {
    serve(channel, heartbeat, service);
  } catch (const std::exception&) {
    // The link is unusable, so exiting is the only way to tell the client.
    std::_Exit(EXIT_FAILURE);
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace warpdiff::detail::device

int main(int argument_count, char** /*arguments*/) {
  if (argument_count > 1 || ::isatty(STDIN_FILENO) != 0) {
    fmt::print(stderr,
               "warpdiff-worker drives the GPU for warpdiff's tests, which start it themselves.\n"
               "It takes no arguments, and speaks version {} of their protocol.\n",
               warpdiff::detail::device::protocol_version);
    return 2;
  }
  warpdiff::detail::device::run_worker();
}
