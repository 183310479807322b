#include "core/os/interruption.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <stdexcept>

namespace warpdiff::detail::inline core {
namespace {

using Clock = std::chrono::steady_clock;

constinit std::atomic<Clock::time_point> first_interrupt{};
constinit std::atomic<int> latest_signal = 0;

/// One Ctrl-C may come twice: to the process group, and passed on by a parent.
void on_interrupt(int signal) {
  latest_signal = signal;
  if (Clock::time_point first; !first_interrupt.compare_exchange_strong(first, Clock::now()) &&
                               Clock::now() - first > std::chrono::milliseconds(500)) {
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  }
}

}  // namespace

DeferredInterrupt::DeferredInterrupt(bool is_wanted, int signal) : signal_(signal) {
  struct sigaction action {};
  if (is_wanted && ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
    action.sa_handler = on_interrupt;
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    is_installed_ = ::sigaction(signal, &action, nullptr) == 0;
  }
}

DeferredInterrupt::~DeferredInterrupt() {
  if (is_installed_) {
    static_cast<void>(std::signal(signal_, SIG_DFL));
    if (latest_signal == signal_) {
      static_cast<void>(std::raise(signal_));
    }
  }
}

void throw_if_interrupted() {
  if (is_interrupted()) {
    throw std::runtime_error("interrupted");
  }
}

bool is_interrupted() {
  return first_interrupt.load() != Clock::time_point();
}

}  // namespace warpdiff::detail::inline core
