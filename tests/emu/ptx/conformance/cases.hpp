#pragma once

// The kernels with which the PTX executor is compared with a real GPU. All are made from seeds.

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <warpdiff/launch.hpp>

namespace warpdiff::detail::conformance {

using Words = std::vector<std::uint64_t>;

/// A kernel with the parameters `input` and `output`, and its launch.
struct Case {
  /// What a failure calls it.
  std::string name;
  /// The PTX between the entry's braces. It may call the functions of `device_functions`.
  std::string body;
  Launch shape;
  /// Each thread has an equal share of these words, and of the output, which starts as zeros.
  Words input;
  std::size_t output_words = 0;
  /// If PTX only bounds the results, the width of each float in them. Otherwise 0.
  unsigned approximate_bits = 0;
  /// As Kernel::uses_async_proxy.
  bool is_asynchronous = false;
};

/// Every instruction form that an sm_90 GPU has, such as "add.s32 =1, $1, $1". See forms.hpp.
std::vector<std::string> instruction_forms();
/// A kernel in which each thread runs the form once, on edge values or on random ones.
Case instruction_case(const std::string& form);

/// A kernel for each form of `mma`, `wmma`, `ldmatrix`, `stmatrix` and `movmatrix`.
std::vector<Case> matrix_cases();
/// A kernel for each form of `wgmma`.
std::vector<Case> group_product_cases();
/// Kernels with bulk and tensor copies, mbarriers, named barriers and clusters.
std::vector<Case> async_cases();

/// A kernel with no race and no undefined result.
Case random_kernel(std::uint64_t seed);
extern const std::string_view device_functions;

/// Gives the same numbers everywhere, which the standard's distributions do not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  unsigned below(std::size_t limit) { return static_cast<unsigned>(bits() % limit); }
  bool one_in(unsigned count) { return below(count) == 0; }
  const auto& among(const auto& items) { return items[below(std::size(items))]; }

 private:
  std::mt19937_64 engine_;
};

/// Gives one text for each combination of the choices in brackets, such as `<add,sub>.<s,u>32`.
std::vector<std::string> expand_choices(std::string_view pattern);

}  // namespace warpdiff::detail::conformance
