#include "harness/cudart/errors.hpp"

#include <atomic>
#include <utility>

namespace warpdiff::detail {
namespace {

/// A std::thread::id is given again once its thread has ended, and would pass its errors on.
Errors::ThreadNumber thread_number() {
  static std::atomic<Errors::ThreadNumber> count = 0;
  thread_local const Errors::ThreadNumber number = ++count;
  return number;
}

}  // namespace

void Errors::raise(const Failure& failure) {
  last_[thread_number()] = failure.code;
  expect_check(failure);
}

void Errors::poison(cudaError_t code) {
  sticky_ = code;
}

void Errors::expect_check(const Failure& failure) {
  unchecked_.try_emplace(failure.code, failure);
}

void Errors::reset() {
  sticky_ = cudaSuccess;
  is_sticky_met_ = false;
  last_.clear();
}

cudaError_t Errors::meet_sticky() {
  is_sticky_met_ = sticky_ != cudaSuccess;
  return sticky_;
}

cudaError_t Errors::peek_last() const {
  if (is_sticky_met_) {
    return sticky_;
  }
  const auto last = last_.find(thread_number());
  return last == last_.end() ? cudaSuccess : last->second;
}

cudaError_t Errors::take_last() {
  const cudaError_t last = peek_last();
  last_.erase(thread_number());
  return last;
}

void Errors::hand_over(cudaError_t status, const CallSite& site) {
  if (status == cudaSuccess) {
    return;
  }
  was_told_ = true;
  handed_over_.erase(thread_number());
  if (auto failure = unchecked_.extract(status)) {
    failure.mapped().dropped_at = failure.mapped().dropped_at.value_or(site);
    handed_over_.emplace(thread_number(), std::move(failure.mapped()));
  }
}

void Errors::drop(cudaError_t status) {
  auto failure = handed_over_.extract(thread_number());
  if (failure && failure.mapped().code == status) {
    expect_check(failure.mapped());
  }
}

std::vector<Failure> Errors::unchecked() const {
  std::vector<Failure> failures;
  failures.reserve(unchecked_.size());
  for (const auto& [code, failure] : unchecked_) {
    failures.push_back(failure);
  }
  return failures;
}

}  // namespace warpdiff::detail
