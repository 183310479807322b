// PTX that ptxas would refuse must give an error or a finding, and never crash the executor.

#include <gtest/gtest.h>

#include <deque>
#include <regex>

#include <warpdiff/error.hpp>

#include "emu/emulator.hpp"
#include "tests/emu/ptx/conformance/modules.hpp"

namespace warpdiff::detail::conformance {
namespace {

/// Replaces a few of the text's words, each by another of them, by an extreme number or by nothing.
std::string with_words_replaced(const std::string& text, Random& random) {
  static const std::regex word(R"([%.$]?\w+|\W)");
  std::vector<std::string> words(std::sregex_token_iterator(text.begin(), text.end(), word), {});
  std::erase(words, " ");
  for (unsigned left = 1 + random.below(3); left != 0; --left) {
    const std::array<std::string, 6> choices{
        random.among(words), random.among(words), random.among(words), "", "-1", "4294967295"};
    words[random.below(words.size())] = random.among(choices);
  }
  std::string damaged;
  for (const std::string& each : words) {
    damaged += (each.starts_with('.') ? "" : " ") + each;
  }
  return damaged;
}

TEST(DefaultTimeout, SparesALaunchWhoseThreadsKeepEnding) {
  static std::deque<CaseModule> modules;
  static emu::StackPools stacks;
  const auto finishes = [](const std::string& step, double users_timeout) {
    const Case subject{"subject",
                       ".reg .b32 %n; .reg .pred %p; mov.u32 %n, 0; $again: add.u32 %n, %n, " +
                           step + "; setp.ne.u32 %p, %n, 1001; @%p bra $again; ret;",
                       {100000, 32},
                       Words(1),
                       1};
    const Job job = modules.emplace_back(std::span(&subject, 1)).job(0, subject);
    emu::Emulator emulator(job, nullptr,
                           {.timeout = users_timeout, .workers = 1, .executor = ExecutorKind::ptx},
                           {}, {}, stacks);
    emulator.set_timeout(0.1);
    return emulator.run_unchecked().run.finished;
  };
  EXPECT_TRUE(finishes("1", Options().timeout));
  EXPECT_FALSE(finishes("2", Options().timeout));
  EXPECT_FALSE(finishes("1", 0.1));
}

TEST(DamagedPtx, NeverCrashesTheExecutor) {
  static std::deque<CaseModule> modules;
  static emu::StackPools stacks;
  Options options;
  options.executor = ExecutorKind::ptx;
  options.workers = 1;
  options.timeout = 0.02;
  const std::vector<std::string> forms = instruction_forms();
  Random random(1);
  int refused = 0;
  int completed = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    Case subject = seed % 2 == 0 ? random_kernel(seed) : instruction_case(random.among(forms));
    subject.body = with_words_replaced(subject.body, random);
    const Job job = modules.emplace_back(std::span(&subject, 1)).job(0, subject);
    try {
      emu::Emulator emulator(
          job, nullptr, options, {}, [](Address) { return std::nullopt; }, stacks);
      const emu::CheckedEmulation checked = emulator.check([](const Diagnostic&) { return false; });
      EXPECT_TRUE(checked.run.completed() || !checked.findings.empty()) << subject.body;
      ++(checked.run.completed() ? completed : refused);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_GT(completed, 20);
}

}  // namespace
}  // namespace warpdiff::detail::conformance
