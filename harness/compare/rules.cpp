#include <fmt/format.h>

#include <cmath>
#include <string_view>

#include <warpdiff/compare.hpp>
#include <warpdiff/error.hpp>

namespace warpdiff::compare {
namespace {

using detail::Rule;

double checked(std::string_view call, double bound) {
  if (std::isnan(bound) || bound < 0) {
    throw Error(fmt::format("warpdiff: compare::{}: a tolerance must be 0 or more, but is {}", call,
                            bound));
  }
  return bound;
}

}  // namespace

Rule exact() {
  return {.method = Rule::Method::exact};
}

Rule ulps(std::uint64_t most) {
  // ulps(-1) compiles, and would let every pair of numbers pass.
  if (const auto as_written = static_cast<std::int64_t>(most); as_written < 0) {
    throw Error(fmt::format("warpdiff: compare::ulps: a tolerance must be 0 or more, but is {}",
                            as_written));
  }
  return {.method = Rule::Method::ulps, .ulps = most};
}

Rule tolerance(double absolute, double relative) {
  return {.method = Rule::Method::tolerance,
          .absolute = checked("tolerance", absolute),
          .relative = checked("tolerance", relative)};
}

Rule absolute(double most) {
  return tolerance(checked("absolute", most), 0);
}

Rule relative(double most) {
  return tolerance(0, checked("relative", most));
}

Rule unordered(Rule each) {
  each.unordered = true;
  return each;
}

Rule ignored() {
  return {.method = Rule::Method::ignored};
}

}  // namespace warpdiff::compare
