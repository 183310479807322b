#include "core/os/signals.hpp"

#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <string>
#include <thread>

namespace warpdiff::detail::inline core {
namespace {

constexpr std::array user_signal{SIGUSR1};

/// The letters of the handlers that ran. Signals come only from raise(), so handlers may append.
std::string handlers_run;

template <char Letter, bool Handles>
bool note_signal(const Signal& /*signal*/) {
  handlers_run += Letter;
  return Handles;
}

std::string handlers_of_signal() {
  handlers_run.clear();
  EXPECT_EQ(raise(SIGUSR1), 0);
  return handlers_run;
}

TEST(SignalHandler, PassesASignalOnUntilAHandlerTakesIt) {
  const auto before = std::signal(SIGUSR1, [](int /*signal*/) { handlers_run += 'u'; });
  {
    const SignalHandler older(user_signal, note_signal<'a', false>);
    const SignalHandler newer(user_signal, note_signal<'b', false>);
    EXPECT_EQ(handlers_of_signal(), "bau");
    const SignalHandler newest(user_signal, note_signal<'c', true>);
    EXPECT_EQ(handlers_of_signal(), "c");
  }
  EXPECT_EQ(handlers_of_signal(), "u");
  static_cast<void>(std::signal(SIGUSR1, before));
}

TEST(SignalHandler, MayEndBeforeANewerHandler) {
  const SignalHandler oldest(user_signal, note_signal<'a', true>);
  std::optional<SignalHandler> middle(std::in_place, user_signal, note_signal<'b', false>);
  std::optional<SignalHandler> newest(std::in_place, user_signal, note_signal<'c', false>);
  middle.reset();
  EXPECT_EQ(handlers_of_signal(), "ca");
  newest.reset();
  EXPECT_EQ(handlers_of_signal(), "a");
}

TEST(SignalHandler, LeavesASignalThatNobodyTakesToItsDefaultAction) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const SignalHandler handler(user_signal, note_signal<'a', false>);
  EXPECT_EXIT(handlers_of_signal(), testing::KilledBySignal(SIGUSR1), "");
}

TEST(SignalHandler, HandsWorkOverToAnotherThreadAndWaits) {
  start_handover_thread();
  const SignalHandler handler(user_signal, [](const Signal& /*signal*/) {
    hand_over([interrupted = std::this_thread::get_id()] {
      handlers_run = std::this_thread::get_id() == interrupted ? "same" : "other";
    });
    return true;
  });
  EXPECT_EQ(handlers_of_signal(), "other");
  // A forked child has no handover thread.
  EXPECT_EXIT(_exit(handlers_of_signal() == "same" ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace warpdiff::detail::inline core
