#include "harness/explore/shrinker.hpp"

#include <fmt/core.h>
#include <rapidcheck/Seq.h>
#include <rapidcheck/seq/SeqIterator.h>

#include <atomic>
#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/os/standard_error.hpp"
#include "harness/explore/simpler.hpp"

namespace warpdiff::detail {
namespace {

class Shrinker {
 public:
  Shrinker(CaseTrial failing, const std::function<CaseTrial(const Case&)>& run, Deadline deadline)
      : failure_(failing.culprit()), best_(std::move(failing)), run_(run), deadline_(deadline) {}

  Shrunk shrink() {
    const Progress progress(
        [this] { return fmt::format("shrinking a failure: {} cases tried", runs_.load()); });
    // Whatever one step gains may let those before it gain more. Some gain as little as 1, and so
    // are not repeated until the bolder ones have had their turn.
    while (take_all(with_lower_integer, &Choices::integers) ||
           take_all(with_plainer_pattern, &Choices::data) ||
           take_one(with_lower_pair, &Choices::integers) ||
           take_one(with_traded_integer, &Choices::integers) ||
           take_all(with_simpler_number, &Choices::data) ||
           take_one(with_swept_integer, &Choices::integers)) {
    }
    return {std::move(best_), !is_out_of_time_};
  }

 private:
  using Step = rc::Seq<Case> (*)(const Choices&, std::size_t);

  /// Takes the step on the first draw where the case then still fails. False if there is none.
  template <class Choice>
  bool take_one(Step step, std::vector<Choice> Choices::*draws) {
    for (std::size_t index = 0; index < (best_.choices.*draws).size(); ++index) {
      if (adopt_first_failing(step(best_.choices, index))) {
        return true;
      }
    }
    return false;
  }

  template <class Choice>
  bool take_all(Step step, std::vector<Choice> Choices::*draws) {
    bool gained = false;
    while (take_one(step, draws)) {
      gained = true;
    }
    return gained;
  }

  bool adopt_first_failing(const rc::Seq<Case>& candidates) {
    for (const Case& candidate : candidates) {
      if (!tried_.insert(candidate.text()).second) {
        continue;
      }
      if (std::chrono::steady_clock::now() >= deadline_) {
        is_out_of_time_ = true;
        return false;
      }
      if (adopt_if_failing(candidate)) {
        return true;
      }
    }
    return false;
  }

  bool adopt_if_failing(const Case& candidate) {
    ++runs_;
    try {
      CaseTrial trial = run_(candidate);
      if (!trial.fails_with(failure_)) {
        return false;
      }
      best_ = std::move(trial);
      return true;
    } catch (const Error&) {
      return false;  // Misuse is another failure, and must not cost the one in hand.
    }
  }

  const Diagnostic failure_;
  CaseTrial best_;
  const std::function<CaseTrial(const Case&)>& run_;
  Deadline deadline_;
  std::set<std::string> tried_;
  std::atomic<std::uint64_t> runs_ = 0;
  bool is_out_of_time_ = false;
};

}  // namespace

Shrunk shrink(CaseTrial failing, const std::function<CaseTrial(const Case&)>& run,
              Deadline deadline) {
  return Shrinker(std::move(failing), run, deadline).shrink();
}

}  // namespace warpdiff::detail
