#include "core/os/interruption.hpp"

#include <atomic>
#include <csignal>

namespace warpdiff::detail::inline core {
namespace {

constinit std::atomic<bool> has_deferred_interrupt = false;

}  // namespace

DeferredInterrupt::DeferredInterrupt(bool is_wanted) {
  struct sigaction action {};
  if (is_wanted && ::sigaction(SIGINT, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
    action.sa_handler = [](int /*signal*/) { has_deferred_interrupt = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART | SA_ONSTACK);
    is_installed_ = ::sigaction(SIGINT, &action, nullptr) == 0;
  }
}

DeferredInterrupt::~DeferredInterrupt() {
  if (is_installed_) {
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    if (is_interrupted()) {
      static_cast<void>(std::raise(SIGINT));
    }
  }
}

bool is_interrupted() {
  return has_deferred_interrupt;
}

}  // namespace warpdiff::detail::inline core
