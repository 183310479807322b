#include "harness/cudart/exit_guard.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>

#include "core/os/standard_error.hpp"
#include "harness/context/context.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail::harness {

ExitGuard::ExitGuard(ReportSink& sink, const char* subject) : sink_(sink), subject_(subject) {
  [[maybe_unused]] static const int registered = on_exit(print_at_exit, nullptr);
  innermost = this;
}

ExitGuard::~ExitGuard() {
  innermost = outer_;
}

bool ExitGuard::print(const char* ending) const {
  const Report so_far(sink_.report());
  print_to_stderr(fmt::format("warpdiff: {} {}. Until then:\n{}", subject_, ending,
                              render_text(so_far.detail_data(), "", colour_for(stderr))));
  publish(so_far);
  return so_far.clean();
}

void ExitGuard::print_at_exit(int status, void* /*unused*/) {
  has_exited = true;
  // A forked child prints nothing, and must not wait for a lock that a parent's thread held.
  if (innermost == nullptr || innermost.load()->process_ != getpid()) {
    return;
  }
  const ContextLock lock;
  bool is_clean = true;
  for (const ExitGuard* guard = innermost; guard != nullptr; guard = guard->outer_) {
    guard->sink_.finish(true);
    is_clean = guard->print("called exit") && is_clean;
  }
  if (!is_clean && status == EXIT_SUCCESS) {
    finish_journal();
    static_cast<void>(std::fflush(nullptr));
    _exit(EXIT_FAILURE);
  }
}

// C allows a handler to call any function when abort() raised the signal. The ContextLock is not
// taken, because its owner may be waiting for the thread that aborted.
bool ExitGuard::print_at_abort(const Signal& /*signal*/) {
  for (ExitGuard* guard = innermost; guard != nullptr; guard = guard->outer_) {
    if (guard->process_ == getpid() && !guard->has_aborted_.exchange(true)) {
      guard->print("aborted");
    }
  }
  return false;
}

}  // namespace warpdiff::detail::harness
